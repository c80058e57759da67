#include "store/codec.h"

enum { ASKED_GZIP = 1, IS_DATA = 2, IS_COSTLY = 4 };

/* Numbers are little-endian. Each field follows as its name, a NUL, its value and a NUL. */
typedef struct __attribute__((packed)) {
    int64_t wall, uptime, delay, rechecking_since;
    uint64_t boot;
    Digest url, credentials, headers, varying, body;
    uint32_t field_count;
    uint16_t status;
    uint8_t flags;
} Fixed;

GBytes *codec_encode(const Copy *copy)
{
    GString *bytes = g_string_sized_new(512);
    Fixed fixed = {
        .wall = GINT64_TO_LE(copy->sent.wall.us),
        .uptime = GINT64_TO_LE(copy->sent.uptime.us),
        .delay = GINT64_TO_LE(copy->delay.us),
        .rechecking_since = GINT64_TO_LE(copy->rechecking_since.us),
        .boot = GUINT64_TO_LE(copy->sent.boot),
        .url = copy->key.url,
        .credentials = copy->key.credentials,
        .headers = copy->key.headers,
        .varying = copy->varying,
        .body = copy->body,
        .field_count = GUINT32_TO_LE(copy->fields.count),
        .status = GUINT16_TO_LE((uint16_t)copy->status),
        .flags = (copy->asked_gzip ? ASKED_GZIP : 0) | (copy->is_data ? IS_DATA : 0) |
                 (copy->is_costly ? IS_COSTLY : 0),
    };

    g_string_append_len(bytes, (const char *)&fixed, sizeof fixed);
    for (unsigned i = 0; i < copy->fields.count; i++) {
        const Field *field = &copy->fields.items[i];
        g_string_append_len(bytes, field->name.data, (gssize)field->name.size + 1);
        g_string_append_len(bytes, field->value.data, (gssize)field->value.size + 1);
    }
    return g_string_free_to_bytes(bytes);
}

static bool take_string(Text *bytes, Text *string)
{
    const char *end = memchr(bytes->data, 0, bytes->size);

    if (!end)
        return false;
    *string = (Text){bytes->data, (size_t)(end - bytes->data)};
    *bytes = (Text){end + 1, bytes->size - string->size - 1};
    return true;
}

static bool view_fields_in(Text bytes, unsigned count, Fields *fields)
{
    Text name, value;

    if (count > bytes.size / 2)
        return false;
    *fields = fields_borrowing(g_new(Field, count), count);
    while (fields->count < count && take_string(&bytes, &name) && take_string(&bytes, &value))
        fields_borrow(fields, name, value);
    if (fields->count == count && bytes.size == 0)
        return true;
    g_free(fields->items);
    return false;
}

bool codec_view(Text bytes, Copy *copy)
{
    Fixed fixed;
    Fields fields;

    if (bytes.size < sizeof fixed)
        return false;
    memcpy(&fixed, bytes.data, sizeof fixed);
    if (!view_fields_in((Text){bytes.data + sizeof fixed, bytes.size - sizeof fixed},
                        GUINT32_FROM_LE(fixed.field_count), &fields))
        return false;
    *copy = (Copy){
        .status = GUINT16_FROM_LE(fixed.status),
        .fields = fields,
        .sent = {.wall = {GINT64_FROM_LE(fixed.wall)},
                 .uptime = {GINT64_FROM_LE(fixed.uptime)},
                 .boot = GUINT64_FROM_LE(fixed.boot)},
        .delay = {GINT64_FROM_LE(fixed.delay)},
        .asked_gzip = fixed.flags & ASKED_GZIP,
        .is_data = fixed.flags & IS_DATA,
        .is_costly = fixed.flags & IS_COSTLY,
        .key = {.url = fixed.url, .credentials = fixed.credentials, .headers = fixed.headers},
        .varying = fixed.varying,
        .body = fixed.body,
        .rechecking_since = {GINT64_FROM_LE(fixed.rechecking_since)},
    };
    return true;
}

bool codec_decode(Text bytes, Copy *copy)
{
    if (!codec_view(bytes, copy))
        return false;

    Fields borrowed = copy->fields;
    copy->fields = fields_copy(&borrowed);
    g_free(borrowed.items);
    return true;
}
