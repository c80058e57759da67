#include "policy/key.h"

#include "http/syntax.h"
#include "policy/harmless.h"
#include "policy/redaction.h"
#include "policy/upstream.h"

/* So many at a time are put in order. Beyond that, another order is another key. */
enum { SORTED_PARAMETERS = 128, SORTED_FIELDS = 32 };

/*
 * Gathers a digest's small parts, since a call of the hasher costs more than copying them. No part
 * holds a NUL, so that is what sets them apart.
 */
typedef struct {
    Hasher hasher;
    size_t size;
    char buffer[256];
} Feed;

/* The first byte keeps digests for different purposes apart. */
static void feed_start(Feed *feed, const DigestKey *secret, char purpose)
{
    hasher_start(&feed->hasher, secret);
    feed->buffer[0] = purpose;
    feed->size = 1;
}

static void feed_flush(Feed *feed)
{
    hasher_add(&feed->hasher, feed->buffer, feed->size);
    feed->size = 0;
}

static inline void feed_byte(Feed *feed, char byte)
{
    if (feed->size == sizeof feed->buffer)
        feed_flush(feed);
    feed->buffer[feed->size++] = byte;
}

static inline void feed_text(Feed *feed, Text text, char end)
{
    if (text.size > sizeof feed->buffer - feed->size) {
        feed_flush(feed);
        hasher_add(&feed->hasher, text.data, text.size);
    } else {
        memcpy(feed->buffer + feed->size, text.data, text.size);
        feed->size += text.size;
    }
    feed_byte(feed, end);
}

static void feed_name(Feed *feed, Text name)
{
    for (size_t i = 0; i < name.size; i++)
        feed_byte(feed, syntax_lower(name.data[i]));
    feed_byte(feed, '\0');
}

static Digest feed_finish(Feed *feed)
{
    feed_flush(feed);
    return hasher_finish(&feed->hasher);
}

/* The sum of keyed digests stands for all of them, in any order. */
static Digest digest_sum(Digest a, Digest b)
{
    for (size_t i = 0; i < DIGEST_SIZE; i++)
        a.bytes[i] += b.bytes[i];
    return a;
}

/* A part with no "=" may be a step in a query language, so nothing is moved past it. */
static bool parameter_precedes(const Parameter *a, const Parameter *b)
{
    return a->has_value && b->has_value && url_compare_names(a->name, b->name) < 0;
}

/* Returns how many it took. The sort is stable, so repeated names keep their order. */
static size_t take_sorted_parameters(ParameterWalk *walk, const Settings *settings,
                                     Parameter sorted[SORTED_PARAMETERS])
{
    size_t count = 0;
    Parameter next;

    while (count < SORTED_PARAMETERS && upstream_next_parameter(walk, &next)) {
        if (upstream_is_ignored(settings, next.name))
            continue;
        size_t place = count++;
        for (; place > 0 && parameter_precedes(&next, &sorted[place - 1]); place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = next;
    }
    return count;
}

static void feed_url(Feed *feed, const DigestKey *secret, const Url *url, const Route *route)
{
    ParameterWalk walk = upstream_parameters(url, route);
    Parameter sorted[SORTED_PARAMETERS];
    size_t count;

    feed_start(feed, secret, url->origin.https ? 's' : 'p');
    feed_byte(feed, (char)(url->origin.port >> 8));
    feed_byte(feed, (char)url->origin.port);
    feed_text(feed, text_of(url->origin.host), '\0');
    feed_text(feed, url->path, '\0');
    do {
        count = take_sorted_parameters(&walk, &route->settings, sorted);
        for (size_t i = 0; i < count; i++) {
            feed_text(feed, sorted[i].name, sorted[i].has_value ? '=' : '&');
            if (sorted[i].has_value)
                feed_text(feed, sorted[i].value, '&');
        }
    } while (count == SORTED_PARAMETERS);
}

Digest key_of_url(const DigestKey *secret, const Url *url, const Route *route)
{
    Feed feed;

    feed_url(&feed, secret, url, route);
    return feed_finish(&feed);
}

/* The same bytes mean something else under another type or coding. */
static void feed_method_and_body(Feed *feed, const Request *request, const Route *route)
{
    const uint64_t meaning = FIELD_BIT(FIELD_CONTENT_TYPE) | FIELD_BIT(FIELD_CONTENT_ENCODING);
    FieldWalk walk = upstream_fields(request, route, ~meaning);
    Field field;

    feed_byte(feed, '\0');
    feed_text(feed, text_of(request_is_read(request) ? "GET" : request->method), '\0');
    feed_text(feed, (Text){(const char *)request->body.bytes, DIGEST_SIZE}, '\0');
    while (upstream_next_field(&walk, &field)) {
        if (meaning & FIELD_BIT(field.id) &&
            !upstream_is_listed(route->settings.ignored_headers, field.name)) {
            feed_name(feed, field.name);
            feed_text(feed, field.value, '\0');
        }
    }
}

/* Fields on their way into a digest, sorted by name. An empty batch costs nothing. */
typedef struct {
    const DigestKey *secret;
    char purpose;
    bool started;
    size_t count;
    Field sorted[SORTED_FIELDS];
    Feed feed;
} Batch;

static void batch_start(Batch *batch, const DigestKey *secret, char purpose)
{
    batch->secret = secret;
    batch->purpose = purpose;
    batch->started = false;
    batch->count = 0;
}

static void batch_flush(Batch *batch)
{
    if (!batch->started)
        feed_start(&batch->feed, batch->secret, batch->purpose);
    batch->started = true;
    for (size_t i = 0; i < batch->count; i++) {
        feed_name(&batch->feed, batch->sorted[i].name);
        feed_text(&batch->feed, batch->sorted[i].value, '\0');
    }
    batch->count = 0;
}

static bool field_precedes(const Field *a, const Field *b)
{
    if (a->name.size != b->name.size)
        return a->name.size < b->name.size;
    return g_ascii_strcasecmp(a->name.data, b->name.data) < 0;
}

static void batch_add(Batch *batch, const Field *field)
{
    if (batch->count == SORTED_FIELDS)
        batch_flush(batch);

    size_t place = batch->count++;
    for (; place > 0 && field_precedes(field, &batch->sorted[place - 1]); place--)
        batch->sorted[place] = batch->sorted[place - 1];
    batch->sorted[place] = *field;
}

static Digest batch_finish(Batch *batch)
{
    if (batch->count == 0)
        return (Digest){0};
    batch_flush(batch);
    return feed_finish(&batch->feed);
}

static bool is_left_out(const Field *field, const Settings *settings)
{
    return harmless_wildcard(field) || harmless_name(field->id, field->name) ||
           upstream_is_listed(settings->ignored_headers, field->name);
}

static void hash_fields(Key *key, const DigestKey *secret, const Request *request,
                        const Route *route)
{
    FieldWalk walk = upstream_fields(request, route, HARMLESS_FIELDS);
    Batch credentials, others;
    Field field;

    batch_start(&credentials, secret, 'c');
    batch_start(&others, secret, 'h');
    while (upstream_next_field(&walk, &field)) {
        if (is_left_out(&field, &route->settings))
            continue;
        /* Any configured header may name the account, whatever it is called. */
        bool is_credential =
            walk.is_added || redaction_is_credential_header(field.name, &route->settings);
        batch_add(is_credential ? &credentials : &others, &field);
    }
    key->credentials = batch_finish(&credentials);
    key->headers = digest_sum(key->credentials, batch_finish(&others));
}

Key key_of(const DigestKey *secret, const Request *request, const Route *route)
{
    Feed feed;
    Key key;

    feed_url(&feed, secret, &request->url, route);
    if (request->body_size > 0 || !request_is_read(request))
        feed_method_and_body(&feed, request, route);
    key.url = feed_finish(&feed);
    hash_fields(&key, secret, request, route);
    return key;
}

/* Only gzip is ever asked for, and weir can undo that, so one copy serves every coding. */
static bool next_varying(Members *vary, const Settings *settings, Text *name)
{
    while (members_next(vary, name))
        if (!text_is(*name, "Accept-Encoding") &&
            !upstream_is_listed(settings->ignored_headers, *name))
            return true;
    return false;
}

bool key_misses_varying(const Fields *response, const Settings *settings, bool by_headers)
{
    Members vary = fields_members(response, FIELD_VARY);
    Text name;

    while (next_varying(&vary, settings, &name))
        if (!by_headers || harmless_name(field_identify(name), name))
            return true;
    return false;
}

/* Space around commas, and the split into lines, carry no meaning outside quotes. */
static void feed_list(Feed *feed, Text value)
{
    bool quotes = memchr(value.data, '"', value.size);
    Text member;

    while (!quotes && syntax_split(value, ',', &member, &value))
        feed_text(feed, syntax_trim(member), ',');
    feed_text(feed, syntax_trim(quotes ? value : member), ',');
}

/* Languages rank by weight alone, and their letter case means nothing (RFC 9110 12.5.4). */
static Digest add_languages(Digest sum, const DigestKey *secret, Text languages)
{
    Text language;
    Feed feed;

    while (syntax_next_item(&languages, ',', &language)) {
        feed_start(&feed, secret, 'l');
        feed_name(&feed, language);
        sum = digest_sum(sum, feed_finish(&feed));
    }
    return sum;
}

Digest key_of_varying(const DigestKey *secret, const Request *request, const Route *route,
                      const Fields *response)
{
    Members vary = fields_members(response, FIELD_VARY);
    Digest languages = {0};
    Field field;
    Text name;
    Feed feed;

    feed_start(&feed, secret, 'v');
    while (next_varying(&vary, &route->settings, &name)) {
        FieldWalk walk = upstream_fields(request, route, ~FIELD_BIT(field_identify(name)));

        feed_name(&feed, name);
        while (upstream_next_field(&walk, &field)) {
            if (!text_is(name, field.name.data) || harmless_wildcard(&field))
                continue;
            if (field.id == FIELD_ACCEPT_LANGUAGE)
                languages = add_languages(languages, secret, field.value);
            else
                feed_list(&feed, field.value);
        }
        feed_byte(&feed, '\0');
    }
    return digest_sum(languages, feed_finish(&feed));
}

bool key_is_cacheable(const Request *request, const Settings *settings)
{
    /* Only the origin can judge these (RFC 9111 4.3.2). */
    uint64_t for_origin = FIELD_BIT(FIELD_IF_MATCH) | FIELD_BIT(FIELD_IF_UNMODIFIED_SINCE);

    if (!request_is_read(request))
        for_origin |= FIELD_BIT(FIELD_IF_NONE_MATCH) | FIELD_BIT(FIELD_RANGE);
    if (request->fields.present & for_origin)
        return false;
    for (unsigned i = 0; i < settings->methods->len; i++)
        if (request_is(request, settings->methods->pdata[i]))
            return true;
    return false;
}
