#include "http/fields.h"

#include "http/syntax.h"

static const Text names[FIELD_ID_COUNT] = {
    [FIELD_ACCEPT] = TEXT("Accept"),
    [FIELD_ACCEPT_ENCODING] = TEXT("Accept-Encoding"),
    [FIELD_ACCEPT_LANGUAGE] = TEXT("Accept-Language"),
    [FIELD_AGE] = TEXT("Age"),
    [FIELD_AUTHORIZATION] = TEXT("Authorization"),
    [FIELD_CACHE_CONTROL] = TEXT("Cache-Control"),
    [FIELD_CONNECTION] = TEXT("Connection"),
    [FIELD_CONTENT_ENCODING] = TEXT("Content-Encoding"),
    [FIELD_CONTENT_LENGTH] = TEXT("Content-Length"),
    [FIELD_CONTENT_LOCATION] = TEXT("Content-Location"),
    [FIELD_CONTENT_RANGE] = TEXT("Content-Range"),
    [FIELD_CONTENT_TYPE] = TEXT("Content-Type"),
    [FIELD_COOKIE] = TEXT("Cookie"),
    [FIELD_DATE] = TEXT("Date"),
    [FIELD_ETAG] = TEXT("ETag"),
    [FIELD_EXPECT] = TEXT("Expect"),
    [FIELD_EXPIRES] = TEXT("Expires"),
    [FIELD_HOST] = TEXT("Host"),
    [FIELD_IF_MATCH] = TEXT("If-Match"),
    [FIELD_IF_MODIFIED_SINCE] = TEXT("If-Modified-Since"),
    [FIELD_IF_NONE_MATCH] = TEXT("If-None-Match"),
    [FIELD_IF_RANGE] = TEXT("If-Range"),
    [FIELD_IF_UNMODIFIED_SINCE] = TEXT("If-Unmodified-Since"),
    [FIELD_KEEP_ALIVE] = TEXT("Keep-Alive"),
    [FIELD_LAST_MODIFIED] = TEXT("Last-Modified"),
    [FIELD_LINK] = TEXT("Link"),
    [FIELD_LOCATION] = TEXT("Location"),
    [FIELD_MAX_FORWARDS] = TEXT("Max-Forwards"),
    [FIELD_ORIGIN] = TEXT("Origin"),
    [FIELD_PRAGMA] = TEXT("Pragma"),
    [FIELD_PROXY_AUTHORIZATION] = TEXT("Proxy-Authorization"),
    [FIELD_RANGE] = TEXT("Range"),
    [FIELD_REFERER] = TEXT("Referer"),
    [FIELD_RETRY_AFTER] = TEXT("Retry-After"),
    [FIELD_SEC_FETCH_SITE] = TEXT("Sec-Fetch-Site"),
    [FIELD_SET_COOKIE] = TEXT("Set-Cookie"),
    [FIELD_TE] = TEXT("TE"),
    [FIELD_TRANSFER_ENCODING] = TEXT("Transfer-Encoding"),
    [FIELD_UPGRADE] = TEXT("Upgrade"),
    [FIELD_USER_AGENT] = TEXT("User-Agent"),
    [FIELD_VARY] = TEXT("Vary"),
    [FIELD_VIA] = TEXT("Via"),
    [FIELD_WEIR_TOKEN] = TEXT("Weir-Token"),
    [FIELD_WEIR_WAIT] = TEXT("Weir-Wait"),
};

/* An open hash table of the names, so that a hit spends one comparison or none on each field. */
static uint8_t slots[UINT8_MAX + 1];

static uint8_t slot_of(Text name)
{
    return (uint8_t)(name.size * 37 + (size_t)(name.data[0] | ' ') * 11 +
                     (size_t)(name.data[name.size - 1] | ' '));
}

__attribute__((constructor)) static void fill_slots(void)
{
    for (int id = FIELD_OTHER + 1; id < FIELD_ID_COUNT; id++) {
        uint8_t slot = slot_of(names[id]);

        while (slots[slot] != FIELD_OTHER)
            slot++;
        slots[slot] = (uint8_t)id;
    }
}

FieldId field_identify(Text name)
{
    if (name.size == 0)
        return FIELD_OTHER;
    for (uint8_t slot = slot_of(name); slots[slot] != FIELD_OTHER; slot++) {
        Text known = names[slots[slot]];

        if (text_equal(name, known) || (name.size == known.size && text_is(name, known.data)))
            return slots[slot];
    }
    return FIELD_OTHER;
}

Fields fields_borrowing(Field *storage, unsigned capacity)
{
    return (Fields){.items = storage, .capacity = capacity};
}

static void append(Fields *fields, Text name, Text value)
{
    FieldId id = field_identify(name);

    fields->items[fields->count++] = (Field){name, value, id};
    fields->present |= FIELD_BIT(id);
}

bool fields_borrow(Fields *fields, Text name, Text value)
{
    if (fields->count == fields->capacity)
        return false;
    append(fields, name, value);
    return true;
}

/* An owned field is one allocation, which begins with its name. */
void fields_add_text(Fields *fields, Text name, Text value)
{
    char *both = g_malloc0(name.size + value.size + 2);

    memcpy(both, name.data, name.size);
    memcpy(both + name.size + 1, value.data, value.size);
    if (fields->count == fields->capacity) {
        fields->capacity = MAX(8, fields->capacity * 2);
        fields->items = g_renew(Field, fields->items, fields->capacity);
    }
    append(fields, (Text){both, name.size}, (Text){both + name.size + 1, value.size});
}

static void field_release(const Field *field)
{
    g_free((char *)field->name.data);
}

void fields_add(Fields *fields, const char *name, const char *value)
{
    fields_add_text(fields, text_of(name), text_of(value));
}

void fields_add_printf(Fields *fields, const char *name, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *value = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fields_add(fields, name, value);
}

static bool is_replaced_by(const Field *field, const void *newest)
{
    return field != newest && text_is(field->name, ((const Field *)newest)->name.data);
}

/* Adds before it removes, since `name` or `value` may belong to the field that goes. */
void fields_set(Fields *fields, const char *name, const char *value)
{
    fields_add(fields, name, value);
    fields_remove_if(fields, is_replaced_by, &fields->items[fields->count - 1]);
}

void fields_replace_value(Fields *fields, unsigned index, const char *value)
{
    fields_add(fields, fields->items[index].name.data, value);
    field_release(&fields->items[index]);
    fields->items[index] = fields->items[--fields->count];
}

static bool is_named(const Field *field, const void *name)
{
    return text_is(field->name, name);
}

void fields_remove(Fields *fields, const char *name)
{
    g_autofree char *kept = g_strdup(name); /* it may belong to a field that goes */

    fields_remove_if(fields, is_named, kept);
}

void fields_remove_if(Fields *fields, bool (*matches)(const Field *field, const void *data),
                      const void *data)
{
    unsigned kept = 0;

    fields->present = 0;
    for (unsigned i = 0; i < fields->count; i++) {
        if (matches(&fields->items[i], data)) {
            field_release(&fields->items[i]);
        } else {
            fields->present |= FIELD_BIT(fields->items[i].id);
            fields->items[kept++] = fields->items[i];
        }
    }
    fields->count = kept;
}

static bool is_among(const Field *field, const void *bits)
{
    return *(const uint64_t *)bits & FIELD_BIT(field->id);
}

void fields_remove_known(Fields *fields, uint64_t bits)
{
    fields_remove_if(fields, is_among, &bits);
}

Fields fields_copy(const Fields *fields)
{
    Fields copy = {.items = g_new(Field, fields->count), .capacity = fields->count};

    for (unsigned i = 0; i < fields->count; i++)
        fields_add_text(&copy, fields->items[i].name, fields->items[i].value);
    return copy;
}

void fields_clear(Fields *fields)
{
    for (unsigned i = 0; i < fields->count; i++)
        field_release(&fields->items[i]);
    g_free(fields->items);
    *fields = (Fields){0};
}

const char *fields_get(const Fields *fields, FieldId id)
{
    if (!fields_have(fields, id))
        return NULL;

    const Field *field = fields->items;
    while (field->id != id)
        field++;
    return field->value.data;
}

const char *fields_find(const Fields *fields, const char *name)
{
    for (unsigned i = 0; i < fields->count; i++)
        if (is_named(&fields->items[i], name))
            return fields->items[i].value.data;
    return NULL;
}

Members fields_members(const Fields *fields, FieldId id)
{
    return (Members){
        .fields = fields, .id = id, .next = fields_have(fields, id) ? 0 : fields->count};
}

bool members_next(Members *members, Text *member)
{
    while (!syntax_next_item(&members->rest, ',', member)) {
        if (members->next == members->fields->count)
            return false;
        const Field *field = &members->fields->items[members->next++];
        if (field->id == members->id)
            members->rest = field->value;
    }
    return true;
}

bool fields_have_member(const Fields *fields, FieldId id, const char *word)
{
    Members members = fields_members(fields, id);
    Text member;

    while (members_next(&members, &member))
        if (text_is(member, word))
            return true;
    return false;
}

bool field_is_hop_by_hop(const Field *field)
{
    const uint64_t fixed = FIELD_BIT(FIELD_CONNECTION) | FIELD_BIT(FIELD_KEEP_ALIVE) |
                           FIELD_BIT(FIELD_TE) | FIELD_BIT(FIELD_TRANSFER_ENCODING) |
                           FIELD_BIT(FIELD_UPGRADE);

    /* Every Proxy- field is meant for the next proxy alone (RFC 9111 3.1), bar RFC 9209's. */
    return (fixed & FIELD_BIT(field->id)) ||
           (syntax_has_prefix(field->name, "Proxy-") && !text_is(field->name, "Proxy-Status"));
}

static bool ends_at_this_hop(const Field *field, const void *connection)
{
    return field_is_hop_by_hop(field) ||
           fields_have_member(connection, FIELD_CONNECTION, field->name.data);
}

void fields_remove_hop_by_hop(Fields *fields)
{
    g_auto(Fields) connection = {0};

    for (unsigned i = 0; i < fields->count; i++)
        if (fields->items[i].id == FIELD_CONNECTION)
            fields_add_text(&connection, fields->items[i].name, fields->items[i].value);
    fields_remove_if(fields, ends_at_this_hop, &connection);
}
