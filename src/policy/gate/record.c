#include "policy/gate/record.h"

enum { NUMBERS = 13, STRINGS = 3, DIGEST_BIT = 1 << (NUMBERS + STRINGS), NUMBER_SIZE_MAX = 10 };

const char *hold_cause(HoldKind kind)
{
    static const char *const causes[HOLD_KIND_COUNT] = {
        [HOLD_REFUSAL] = "refusal",        [HOLD_EXHAUSTED] = "rate-limit header",
        [HOLD_MANUAL] = "weir hold",       [HOLD_HALT] = "halt",
        [HOLD_PAUSE] = "unreachable host", [HOLD_ABSOLVED] = "release",
    };

    return causes[kind];
}

typedef struct {
    uint64_t of[NUMBERS];
} Numbers;

static Numbers numbers_of(const Record *r)
{
    return (Numbers){{r->stamp.at.us, r->stamp.wall.us, r->date.us, r->count, r->stamp.error.us,
                      r->kind, r->id, r->code, r->detail, r->span.us, r->port, r->instance,
                      r->stamp.gap}};
}

static void take_numbers(Record *r, const uint64_t *n)
{
    r->stamp = (Stamp){{(int64_t)n[0]}, {(int64_t)n[1]}, {(int64_t)n[4]}, n[12] != 0};
    r->date.us = (int64_t)n[2];
    r->count = (int64_t)n[3];
    r->kind = (RecordKind)MIN(n[5], RECORD_KIND_COUNT);
    r->id = n[6];
    r->code = (int)n[7];
    r->detail = (int)n[8];
    r->span.us = (int64_t)n[9];
    r->port = (uint16_t)n[10];
    r->instance = n[11];
}

static uint8_t *put_number(uint8_t *at, uint64_t number)
{
    uint64_t rest = number << 1 ^ (0 - (number >> 63));

    for (; rest >= 0x80; rest >>= 7)
        *at++ = (uint8_t)(rest | 0x80);
    *at++ = (uint8_t)rest;
    return at;
}

static const char *or_empty(const char *string)
{
    return string ? string : "";
}

void page_add(PageWriter *writer, const Record *record)
{
    Record *last = &writer->last;
    Numbers now = numbers_of(record), before = numbers_of(last);
    const char *strings[] = {or_empty(record->host), or_empty(record->match),
                             or_empty(record->text)};
    const char **kept[] = {&last->host, &last->match, &last->text};
    uint8_t buffer[(NUMBERS + 1) * NUMBER_SIZE_MAX];
    unsigned mask = digest_equal(record->digest, last->digest) ? 0 : DIGEST_BIT;

    for (int i = 0; i < NUMBERS; i++)
        mask |= (unsigned)(now.of[i] != before.of[i]) << i;
    for (int i = 0; i < STRINGS; i++)
        mask |= (unsigned)(strcmp(strings[i], or_empty(*kept[i])) != 0) << (NUMBERS + i);

    uint8_t *at = put_number(buffer, mask);
    for (int i = 0; i < NUMBERS; i++)
        if (mask >> i & 1)
            at = put_number(at, now.of[i] - before.of[i]);
    if (!writer->bytes)
        writer->bytes = g_byte_array_new();
    g_byte_array_append(writer->bytes, buffer, (guint)(at - buffer));
    for (int i = 0; i < STRINGS; i++) {
        if (mask >> (NUMBERS + i) & 1) {
            g_byte_array_append(writer->bytes, (const uint8_t *)strings[i], strlen(strings[i]) + 1);
            g_free((char *)*kept[i]);
            *kept[i] = g_strdup(strings[i]);
        }
    }
    if (mask & DIGEST_BIT)
        g_byte_array_append(writer->bytes, record->digest.bytes, DIGEST_SIZE);
    take_numbers(last, now.of);
    last->digest = record->digest;
}

GBytes *page_finish(PageWriter *writer, const PageHead *head)
{
    const Reading *written = &head->written;
    const uint64_t numbers[] = {head->run,        head->serial,      written->boot,
                                written->mono.us, written->slept.us, written->wall.us};
    uint8_t buffer[G_N_ELEMENTS(numbers) * NUMBER_SIZE_MAX], *at = buffer;
    GByteArray *bytes = writer->bytes ? g_steal_pointer(&writer->bytes) : g_byte_array_new();

    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        at = put_number(at, numbers[i]);
    page_discard(writer);
    return g_byte_array_free_to_bytes(g_byte_array_prepend(bytes, buffer, (guint)(at - buffer)));
}

void page_discard(PageWriter *writer)
{
    g_clear_pointer(&writer->bytes, g_byte_array_unref);
    g_free((char *)writer->last.host);
    g_free((char *)writer->last.match);
    g_free((char *)writer->last.text);
    *writer = (PageWriter){0};
}

/* These leave `at` NULL if the page ends too soon. */
static uint64_t get_number(PageReader *reader)
{
    uint64_t zigzag = 0;

    for (int shift = 0; reader->at && reader->at < reader->end && shift < 64; shift += 7) {
        uint8_t byte = *reader->at++;

        zigzag |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return zigzag >> 1 ^ (0 - (zigzag & 1));
    }
    reader->at = NULL;
    return 0;
}

static const char *get_string(PageReader *reader)
{
    const uint8_t *start = reader->at;
    const uint8_t *nul = start ? memchr(start, 0, (size_t)(reader->end - start)) : NULL;

    reader->at = nul ? nul + 1 : NULL;
    return nul ? (const char *)start : "";
}

static void get_digest(PageReader *reader, Digest *digest)
{
    if (reader->at && reader->end - reader->at >= DIGEST_SIZE) {
        memcpy(digest->bytes, reader->at, DIGEST_SIZE);
        reader->at += DIGEST_SIZE;
    } else {
        reader->at = NULL;
    }
}

PageReader page_open(GBytes *page)
{
    gsize size;
    const uint8_t *data = g_bytes_get_data(page, &size);
    PageReader reader = {.record = {.host = "", .match = "", .text = ""}, .at = data};

    reader.end = data ? data + size : NULL;
    reader.head.run = get_number(&reader);
    reader.head.serial = get_number(&reader);
    reader.head.written.boot = get_number(&reader);
    reader.head.written.mono.us = (int64_t)get_number(&reader);
    reader.head.written.slept.us = (int64_t)get_number(&reader);
    reader.head.written.wall.us = (int64_t)get_number(&reader);
    return reader;
}

bool page_next(PageReader *reader)
{
    Record *record = &reader->record;
    const char **strings[] = {&record->host, &record->match, &record->text};
    Numbers numbers = numbers_of(record);
    uint64_t mask = get_number(reader);

    for (int i = 0; i < NUMBERS; i++)
        if (mask >> i & 1)
            numbers.of[i] += get_number(reader);
    take_numbers(record, numbers.of);
    for (int i = 0; i < STRINGS; i++)
        if (mask >> (NUMBERS + i) & 1)
            *strings[i] = get_string(reader);
    if (mask & DIGEST_BIT)
        get_digest(reader, &record->digest);
    if (record->kind == RECORD_KIND_COUNT ||
        (record->kind == RECORD_HOLD && (unsigned)record->code >= HOLD_KIND_COUNT))
        reader->at = NULL;
    return reader->at != NULL;
}
