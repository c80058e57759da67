#include "store/seal.h"

#include "http/gzip.h"
#include "policy/redaction.h"

#include <openssl/evp.h>
#include <openssl/rand.h>

enum {
    NONCE_SIZE = 12,
    TAG_SIZE = 16,
    /* How much of a decoded body is searched: this much, and so many times its coded size. */
    SCAN_ALLOWANCE = 4 << 20,
    SCAN_RATIO = 32,
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_CIPHER_CTX, EVP_CIPHER_CTX_free)

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

GPtrArray *seal_credentials(const Lookup *lookup, bool keyed_only)
{
    const Request *request = lookup->request;
    GPtrArray *credentials = keyed_only ? redaction_keyed_credentials(request, lookup->route)
                                        : redaction_credentials(request, lookup->route);

    if (request->body_size > 0)
        g_ptr_array_add(credentials, g_base64_encode(request->body.bytes, DIGEST_SIZE));
    return credentials;
}

SealKey seal_key(const DigestKey *secret, const GPtrArray *credentials)
{
    static const char *const halves[] = {"seal, first half", "seal, second half"};
    g_autofree char **sorted = g_memdup2(credentials->pdata, credentials->len * sizeof(char *));
    SealKey key;

    if (sorted)
        qsort(sorted, credentials->len, sizeof *sorted, compare_strings);
    for (size_t half = 0; half < G_N_ELEMENTS(halves); half++) {
        Hasher hasher;
        hasher_start(&hasher, secret);
        hasher_add_part(&hasher, text_of(halves[half]));
        for (unsigned i = 0; sorted && i < credentials->len; i++)
            hasher_add_part(&hasher, text_of(sorted[i]));
        Digest digest = hasher_finish(&hasher);
        memcpy(key.bytes + half * DIGEST_SIZE, digest.bytes, DIGEST_SIZE);
    }
    return key;
}

/* The nonce, the tag and then the ciphertext. */
GBytes *seal_bytes(const SealKey *key, Text plain)
{
    g_autoptr(EVP_CIPHER_CTX) cipher = EVP_CIPHER_CTX_new();
    size_t size = NONCE_SIZE + TAG_SIZE + plain.size;
    uint8_t *nonce = g_malloc(size), *tag = nonce + NONCE_SIZE, *text = tag + TAG_SIZE;
    int written;

    if (RAND_bytes(nonce, NONCE_SIZE) != 1 ||
        !EVP_EncryptInit_ex(cipher, EVP_aes_256_gcm(), NULL, key->bytes, nonce) ||
        !EVP_EncryptUpdate(cipher, text, &written, (const uint8_t *)plain.data, (int)plain.size) ||
        !EVP_EncryptFinal_ex(cipher, text, &written) ||
        !EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, TAG_SIZE, tag))
        g_error("OpenSSL has no AES-256-GCM");
    return g_bytes_new_take(nonce, size);
}

GBytes *unseal_bytes(const SealKey *key, Text sealed)
{
    if (sealed.size < NONCE_SIZE + TAG_SIZE)
        return NULL;

    g_autoptr(EVP_CIPHER_CTX) cipher = EVP_CIPHER_CTX_new();
    const uint8_t *nonce = (const uint8_t *)sealed.data, *tag = nonce + NONCE_SIZE;
    size_t size = sealed.size - NONCE_SIZE - TAG_SIZE;
    g_autofree uint8_t *plain = g_malloc(size + 1);
    int written;

    if (!EVP_DecryptInit_ex(cipher, EVP_aes_256_gcm(), NULL, key->bytes, nonce) ||
        !EVP_DecryptUpdate(cipher, plain, &written, tag + TAG_SIZE, (int)size) ||
        !EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, TAG_SIZE, (void *)tag) ||
        EVP_DecryptFinal_ex(cipher, plain, &written) <= 0)
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&plain), size);
}

typedef struct {
    const GPtrArray *credentials;
    GString *window;
    size_t overlap; /* kept from piece to piece, for a credential that spans two */
    int64_t allowance;
} Search;

static bool piece_is_clean(Text piece, void *data)
{
    Search *search = data;
    GString *window = search->window;

    if (window->len > search->overlap)
        g_string_erase(window, 0, (gssize)(window->len - search->overlap));
    g_string_append_len(window, piece.data, (gssize)piece.size);
    search->allowance -= (int64_t)piece.size;
    return search->allowance >= 0 &&
           !redaction_occurs(search->credentials, (Text){window->str, window->len});
}

static bool body_is_clean(const GPtrArray *credentials, Spool *body, bool gunzip)
{
    g_autoptr(GString) window = g_string_new(NULL);
    Search search = {credentials, window, 0, SCAN_ALLOWANCE + SCAN_RATIO * spool_size(body)};

    for (unsigned i = 0; i < credentials->len; i++)
        search.overlap = MAX(search.overlap, strlen(credentials->pdata[i]));
    return spool_scan(body, gunzip, piece_is_clean, &search);
}

bool seal_is_needed(const GPtrArray *credentials, const Entry *entry)
{
    const Fields *fields = &entry->copy.fields;
    bool gzip = gzip_is_used(fields);

    if (credentials->len == 0)
        return false;
    for (unsigned i = 0; i < fields->count; i++) {
        const Field *field = &fields->items[i];
        if (redaction_occurs(credentials, field->name) ||
            redaction_occurs(credentials, field->value) ||
            (field->id == FIELD_CONTENT_ENCODING && !gzip && !text_is(field->value, "identity")))
            return true;
    }
    return !body_is_clean(credentials, entry->body, false) ||
           (gzip && !body_is_clean(credentials, entry->body, true));
}
