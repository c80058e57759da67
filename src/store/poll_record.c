#include "store/poll_record.h"

#include "base/bytes.h"
#include "store/seal.h"

#define RECORD_TYPE "(t(ayayayaymay)(uuubbb)(xxtxx)(ayaymaymay)ay)"
#define REQUEST_TYPE "(ayaya(ayay)xay)"
#define REQUESTS_TYPE "(" REQUEST_TYPE "m" REQUEST_TYPE ")"

DigestKey poll_record_key(Digest digest)
{
    uint8_t secret[DIGEST_SECRET_SIZE] = {0};

    memcpy(secret, digest.bytes, sizeof digest.bytes);
    return digest_key(secret);
}

static SealKey seal_key_from(Digest id)
{
    DigestKey secret = poll_record_key(id);
    g_autoptr(GPtrArray) none = g_ptr_array_new();

    return seal_key(&secret, none);
}

static GVariant *variant_in(GBytes *bytes, const char *type)
{
    return g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(type), bytes, false));
}

static GVariant *bytes_pack(GBytes *bytes)
{
    return g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, bytes, true);
}

static GVariant *digest_pack(const Digest *digest)
{
    return g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, digest->bytes, DIGEST_SIZE, 1);
}

/* These two take over the variant, which may be NULL. */
static Digest digest_unpack(GVariant *taken)
{
    g_autoptr(GVariant) packed = taken;
    Digest digest = {0};

    if (packed != NULL && g_variant_get_size(packed) == DIGEST_SIZE)
        g_variant_store(packed, digest.bytes);
    return digest;
}

static char *string_unpack(GVariant *taken)
{
    g_autoptr(GVariant) packed = taken;

    return packed ? g_variant_dup_bytestring(packed, NULL) : NULL;
}

static GVariant *string_pack(const char *string)
{
    return string ? g_variant_new_bytestring(string) : NULL;
}

GBytes *poll_record_encode(const PollRecord *record, Digest salt)
{
    g_autoptr(GVariant) packed = g_variant_ref_sink(g_variant_new(
        "(t(@ay@ay@ay@aym@ay)(uuubbb)(xxtxx)(^ay^aym@aym@ay)@ay)", record->number,
        digest_pack(&salt), digest_pack(&record->finder), digest_pack(&record->nonce),
        digest_pack(&record->handle), record->shows_id ? digest_pack(&record->id) : NULL,
        record->state, record->tries, record->limit, record->asking, record->announced,
        record->collected, record->changed.wall.us, record->changed.uptime.us, record->changed.boot,
        record->pause.us, record->result_size, record->method, record->url,
        string_pack(record->problem), string_pack(record->error), bytes_pack(record->sealed)));

    return g_variant_get_data_as_bytes(packed);
}

PollRecord poll_record_decode(GBytes *bytes, Digest *salt)
{
    g_autoptr(GVariant) packed = variant_in(bytes, RECORD_TYPE);
    PollRecord record = {0};
    GVariant *salted, *finder, *nonce, *handle, *id, *problem, *error;
    g_autoptr(GVariant) sealed = NULL;
    gboolean asking, announced, collected;
    guint32 state;

    g_variant_get(packed, "(t(@ay@ay@ay@aym@ay)(uuubbb)(xxtxx)(^ay^aym@aym@ay)@ay)", &record.number,
                  &salted, &finder, &nonce, &handle, &id, &state, &record.tries, &record.limit,
                  &asking, &announced, &collected, &record.changed.wall.us,
                  &record.changed.uptime.us, &record.changed.boot, &record.pause.us,
                  &record.result_size, &record.method, &record.url, &problem, &error, &sealed);
    *salt = digest_unpack(salted);
    record.finder = digest_unpack(finder);
    record.nonce = digest_unpack(nonce);
    record.handle = digest_unpack(handle);
    record.shows_id = id != NULL;
    record.id = digest_unpack(id);
    record.state = MIN(state, POLL_CANCELLED);
    record.asking = asking;
    record.announced = announced;
    record.collected = collected;
    record.problem = string_unpack(problem);
    record.error = string_unpack(error);
    record.sealed = g_variant_get_data_as_bytes(sealed);
    return record;
}

void poll_record_clear(PollRecord *record)
{
    g_free(record->method);
    g_free(record->url);
    g_free(record->problem);
    g_free(record->error);
    g_bytes_unref(record->sealed);
    *record = (PollRecord){0};
}

static GVariant *request_pack(const Request *request)
{
    g_autofree char *url = url_format(&request->url);
    GVariantBuilder fields;

    g_variant_builder_init(&fields, G_VARIANT_TYPE("a(ayay)"));
    for (unsigned i = 0; i < request->fields.count; i++)
        g_variant_builder_add(&fields, "(^ay^ay)", request->fields.items[i].name.data,
                              request->fields.items[i].value.data);
    return g_variant_new("(^ay^aya(ayay)x@ay)", request->method, url, &fields, request->body_size,
                         digest_pack(&request->body));
}

static Request *request_unpack(GVariant *packed)
{
    g_autoptr(GVariantIter) lines = NULL;
    g_auto(Fields) fields = {0};
    const char *method, *url, *name, *value;
    int64_t body_size;
    GVariant *digest;

    g_variant_get(packed, "(^&ay^&aya(ayay)x@ay)", &method, &url, &lines, &body_size, &digest);
    while (g_variant_iter_next(lines, "(^&ay^&ay)", &name, &value))
        fields_add(&fields, name, value);

    Digest body = digest_unpack(digest);
    Request *request = request_new(method, url, &fields, NULL);
    if (request != NULL) {
        request->body_size = body_size;
        request->body = body;
    }
    return request;
}

static GBytes *seal_variant(Digest id, GVariant *floating)
{
    SealKey key = seal_key_from(id);
    g_autoptr(GVariant) value = g_variant_ref_sink(floating);

    return seal_bytes(&key, (Text){g_variant_get_data(value), g_variant_get_size(value)});
}

static GVariant *unseal_variant(Digest id, GBytes *sealed, const char *type)
{
    SealKey key = seal_key_from(id);
    g_autoptr(GBytes) bytes = unseal_bytes(&key, text_in(sealed));

    return bytes ? variant_in(bytes, type) : NULL;
}

GBytes *poll_seal_requests(Digest id, const Request *request, const Request *job)
{
    return seal_variant(id, g_variant_new("(@" REQUEST_TYPE "m@" REQUEST_TYPE ")",
                                          request_pack(request), job ? request_pack(job) : NULL));
}

bool poll_unseal_requests(Digest id, GBytes *sealed, Request **request, Request **job)
{
    g_autoptr(GVariant) both = unseal_variant(id, sealed, REQUESTS_TYPE);
    g_autoptr(GVariant) first = NULL;
    g_autoptr(GVariant) second = NULL;

    if (both == NULL)
        return false;
    g_variant_get(both, "(@" REQUEST_TYPE "m@" REQUEST_TYPE ")", &first, &second);
    *request = request_unpack(first);
    *job = *request && second ? request_unpack(second) : NULL;
    return *request != NULL;
}

GBytes *poll_seal_parcel(Digest id, GBytes *head, GBytes *body)
{
    return seal_variant(id, g_variant_new("(@ay@ay)", bytes_pack(head), bytes_pack(body)));
}

bool poll_unseal_parcel(Digest id, GBytes *sealed, GBytes **head, GBytes **body)
{
    g_autoptr(GVariant) both = unseal_variant(id, sealed, "(ayay)");
    g_autoptr(GVariant) first = NULL;
    g_autoptr(GVariant) second = NULL;

    if (both == NULL)
        return false;
    g_variant_get(both, "(@ay@ay)", &first, &second);
    *head = g_variant_get_data_as_bytes(first);
    *body = g_variant_get_data_as_bytes(second);
    return true;
}
