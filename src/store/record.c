#include "store/record.h"

#include "store/codec.h"

/*
 * A head is a checksum, an Echo that says how the rest is sealed, and the rest: this, the veil's
 * key if there is one, and the encoded copy.
 */
typedef struct __attribute__((packed)) {
    int64_t size; /* little-endian */
    Digest digest;
    uint8_t veiled;
} Fixed;

enum { PREFIX_SIZE = DIGEST_SIZE + 1 };

Tag tag_of_variant(const Copy *copy)
{
    Digest parts[] = {copy->key.credentials, copy->key.headers, copy->varying};

    return tag_of(digest_of(NULL, parts, sizeof parts));
}

static Text skip(Text text, size_t count)
{
    return (Text){text.data + count, text.size - count};
}

static Digest checksum(const DigestKey *secret, const Label *label, Text head)
{
    Tag tags[] = {GINT64_TO_LE(label->url), GINT64_TO_LE(label->parent)};
    Hasher hasher;

    hasher_start(&hasher, secret);
    hasher_add(&hasher, tags, sizeof tags);
    hasher_add_part(&hasher, text_of(label->name));
    hasher_add_part(&hasher, skip(head, DIGEST_SIZE));
    return hasher_finish(&hasher);
}

static void append(GString *bytes, const void *data, size_t size)
{
    g_string_append_len(bytes, data, (gssize)size);
}

static void append_content(GString *head, const Entry *entry, const Veil *veil)
{
    Fixed fixed = {GINT64_TO_LE(spool_size(entry->body)), spool_digest(entry->body), veil->on};
    g_autoptr(GBytes) copy = codec_encode(&entry->copy);

    append(head, &fixed, sizeof fixed);
    append(head, veil->key, veil->on ? VEIL_KEY_SIZE : 0);
    append(head, g_bytes_get_data(copy, NULL), g_bytes_get_size(copy));
}

static void seal_content(GString *head, const DigestKey *secret, const GPtrArray *credentials)
{
    SealKey key = seal_key(secret, credentials);
    g_autoptr(GBytes) sealed = seal_bytes(&key, skip((Text){head->str, head->len}, PREFIX_SIZE));

    g_string_truncate(head, PREFIX_SIZE);
    append(head, g_bytes_get_data(sealed, NULL), g_bytes_get_size(sealed));
}

Record record_make(const DigestKey *secret, const Label *label, const Entry *entry,
                   const GPtrArray *credentials)
{
    const Spill *spill = spool_spill(entry->body);
    GString *head = g_string_sized_new(1000);
    Veil veil = {0};

    if (spill && spool_size(entry->body) > SPOOL_MEMORY_LIMIT)
        veil = *spill_veil(spill); /* the file itself is what will be stored */
    else if (credentials)
        veil = veil_new();

    g_string_set_size(head, DIGEST_SIZE);
    g_string_append_c(head, (char)(credentials ? spool_echo(entry->body) : ECHO_NONE));
    append_content(head, entry, &veil);
    if (credentials)
        seal_content(head, secret, credentials);
    Digest sum = checksum(secret, label, (Text){head->str, head->len});
    memcpy(head->str, sum.bytes, DIGEST_SIZE);
    return (Record){g_string_free_to_bytes(head), veil};
}

void record_clear(Record *record)
{
    g_clear_pointer(&record->head, g_bytes_unref);
}

GBytes *record_body(const Record *record, Spool *body, int64_t offset, size_t size)
{
    g_autofree char *bytes = g_malloc(size);

    if (!spool_extract(body, offset, bytes, size))
        return NULL;
    veil_apply(&record->veil, offset, bytes, size);
    return g_bytes_new_take(g_steal_pointer(&bytes), size);
}

static GBytes *unseal_content(Choice *choice, Text content)
{
    const Lookup *lookup = choice->lookup;
    SealKey *key = &choice->seals[choice->echo].key;

    if (!choice->seals[choice->echo].known) {
        g_autoptr(GPtrArray) credentials = seal_credentials(lookup, choice->echo == ECHO_KEYED);
        *key = seal_key(lookup->secret, credentials);
        choice->seals[choice->echo].known = true;
    }
    return unseal_bytes(key, content);
}

static bool view_content(Text content, BodyProof *proof, Copy *copy)
{
    Fixed fixed;

    if (content.size < sizeof fixed + VEIL_KEY_SIZE)
        return false;
    memcpy(&fixed, content.data, sizeof fixed);
    content = skip(content, sizeof fixed);
    *proof = (BodyProof){GINT64_FROM_LE(fixed.size), fixed.digest, {.on = fixed.veiled}};
    if (fixed.veiled) {
        memcpy(proof->veil.key, content.data, VEIL_KEY_SIZE);
        content = skip(content, VEIL_KEY_SIZE);
    }
    return codec_view(content, copy);
}

static bool is_selected(Choice *choice, const Copy *copy)
{
    const Lookup *lookup = choice->lookup;

    choice->freshness = freshness_of(copy, &lookup->route->settings);
    return digest_equal(copy->key.url, lookup->key.url) &&
           freshness_selects(copy, &choice->freshness, lookup);
}

Verdict choice_consider(Choice *choice, const Label *label, Text head)
{
    Copy copy = {0};

    if (head.size < PREFIX_SIZE ||
        memcmp(checksum(choice->lookup->secret, label, head).bytes, head.data, DIGEST_SIZE) != 0)
        return RECORD_DAMAGED;

    Text content = skip(head, PREFIX_SIZE);
    choice->echo = MIN((uint8_t)head.data[DIGEST_SIZE], ECHO_ANY);
    g_autoptr(GBytes) plain =
        choice->echo ? unseal_content(choice, content) : g_bytes_new(content.data, content.size);
    if (plain && !view_content(text_of_bytes(plain), &choice->proof, &copy))
        return RECORD_DAMAGED;
    if (!plain || !is_selected(choice, &copy)) {
        g_free(copy.fields.items);
        choice->other_variants = true;
        return RECORD_PASSED_OVER;
    }
    choice->plain = g_steal_pointer(&plain);
    choice->copy = copy;
    choice->label = *label;
    choice->label.name = g_strdup(label->name);
    return RECORD_CHOSEN;
}

Entry *choice_open(const Choice *choice, Text stored)
{
    const BodyProof *proof = &choice->proof;
    g_autofree char *bare = proof->veil.on ? g_memdup2(stored.data, stored.size) : NULL;

    if (bare) {
        veil_apply(&proof->veil, 0, bare, stored.size);
        stored.data = bare;
    }
    if (!digest_equal(digest_of(NULL, stored.data, stored.size), proof->digest))
        return NULL;

    Entry *entry = entry_pack(&choice->copy, stored);
    spool_set_echo(entry->body, choice->echo);
    return entry;
}

Entry *choice_entry(const Choice *choice, Spool *body)
{
    spool_set_echo(body, choice->echo);
    return entry_around(&choice->copy, body);
}

void choice_clear(Choice *choice)
{
    g_clear_pointer(&choice->plain, g_bytes_unref);
    g_clear_pointer(&choice->copy.fields.items, g_free);
    g_clear_pointer(&choice->label.name, g_free);
}
