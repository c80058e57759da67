#include "net/authority.h"

#include "base/error.h"
#include "base/log.h"
#include "net/certificate.h"
#include "sys/files.h"

#include <openssl/err.h>

typedef struct {
    char *host;
    X509 *certificate;
    Leaf *leaf;
    GList link; /* in Authority.recent */
} Minted;

struct Authority {
    char *key_path, *root_path;
    GMutex lock; /* over all that follows */
    EVP_PKEY *key;
    X509 *root;
    GHashTable *minted; /* by host */
    GQueue recent;      /* the most recently used first */
};

static void leaf_clear(void *data)
{
    Leaf *leaf = data;

    gnutls_pcert_deinit(&leaf->certificate);
    gnutls_privkey_deinit(leaf->key);
}

void leaf_unref(Leaf *leaf)
{
    g_atomic_rc_box_release_full(leaf, leaf_clear);
}

static gnutls_datum_t datum_of(char *pem)
{
    return (gnutls_datum_t){(uint8_t *)pem, (unsigned)strlen(pem)};
}

static Leaf *leaf_import(const X509 *certificate, const EVP_PKEY *key)
{
    g_autofree char *certificate_pem = certificate_to_pem(certificate);
    g_autofree char *key_pem = certificate_key_to_pem(key);

    if (!certificate_pem || !key_pem)
        return NULL;

    g_autoptr(Leaf) leaf = g_atomic_rc_box_new0(Leaf);
    gnutls_datum_t public = datum_of(certificate_pem), private = datum_of(key_pem);
    bool imported =
        gnutls_pcert_import_x509_raw(&leaf->certificate, &public, GNUTLS_X509_FMT_PEM, 0) == 0 &&
        gnutls_privkey_init(&leaf->key) == 0 &&
        gnutls_privkey_import_x509_raw(leaf->key, &private, GNUTLS_X509_FMT_PEM, NULL, 0) == 0;
    return imported ? g_steal_pointer(&leaf) : NULL;
}

static void minted_free(void *data)
{
    Minted *minted = data;

    g_clear_pointer(&minted->leaf, leaf_unref);
    X509_free(minted->certificate);
    g_free(minted->host);
    g_free(minted);
}

Authority *authority_new(const char *state)
{
    Authority *authority = g_new0(Authority, 1);

    authority->key_path = g_build_filename(state, "ca.key", NULL);
    authority->root_path = g_build_filename(state, "ca.pem", NULL);
    authority->minted = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, minted_free);
    g_mutex_init(&authority->lock);
    return authority;
}

void authority_free(Authority *authority)
{
    g_hash_table_unref(authority->minted);
    X509_free(authority->root);
    EVP_PKEY_free(authority->key);
    g_mutex_clear(&authority->lock);
    g_free(authority->root_path);
    g_free(authority->key_path);
    g_free(authority);
}

static bool fail_to_make(GError **error, const char *what)
{
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());

    ERR_clear_error();
    return error_set(error, ERROR_SYSTEM, "cannot make %s: %s", what,
                     reason ? reason : "the TLS library refused it");
}

static bool create_key(const char *path, GError **error)
{
    g_autoptr(EVP_PKEY) key = certificate_new_key();
    g_autofree char *pem = key ? certificate_key_to_pem(key) : NULL;

    return pem ? files_create(path, text_of(pem), error) : fail_to_make(error, "a key");
}

/* The key is read back even when just made, since another process may have made it first. */
static bool load_key(Authority *authority, GError **error)
{
    const char *path = authority->key_path;
    g_autofree char *pem = NULL;

    if (!g_file_test(path, G_FILE_TEST_EXISTS) && !create_key(path, error))
        return false;
    if (!g_file_get_contents(path, &pem, NULL, error))
        return false;
    authority->key = certificate_key_from_pem(pem);
    return authority->key ||
           error_set(error, ERROR_DAMAGED,
                     "%s holds no key that weir can use; restore it, or remove it to get a new "
                     "certificate authority, which clients must then be told to trust",
                     path);
}

static X509 *read_root(const Authority *authority)
{
    g_autofree char *pem = NULL;

    if (!g_file_get_contents(authority->root_path, &pem, NULL, NULL))
        return NULL;

    g_autoptr(X509) root = certificate_from_pem(pem);
    return root && X509_verify(root, authority->key) == 1 ? g_steal_pointer(&root) : NULL;
}

static bool renew_root(Authority *authority, WallTime now, GError **error)
{
    g_autoptr(X509) root = certificate_new_root(authority->key, now);
    g_autofree char *pem = root ? certificate_to_pem(root) : NULL;
    g_autoptr(GError) unsaved = NULL;

    if (!pem)
        return fail_to_make(error, "the authority's certificate");
    if (!files_update(authority->root_path, text_of(pem), &unsaved))
        log_line("%s", unsaved->message); /* clients that trust the old one are unaffected */
    X509_free(authority->root);
    authority->root = g_steal_pointer(&root);
    return true;
}

static bool prepare(Authority *authority, WallTime now, GError **error)
{
    if (!authority->key && !load_key(authority, error))
        return false;
    if (!authority->root)
        authority->root = read_root(authority);
    if (authority->root && !certificate_is_due(authority->root, now))
        return true;
    return renew_root(authority, now, error);
}

char *authority_pem(Authority *authority, WallTime now, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&authority->lock);

    return prepare(authority, now, error) ? certificate_to_pem(authority->root) : NULL;
}

static void forget(Authority *authority, Minted *minted)
{
    g_queue_unlink(&authority->recent, &minted->link);
    g_hash_table_remove(authority->minted, minted->host);
}

static Minted *mint(Authority *authority, const char *host, WallTime now, GError **error)
{
    g_autoptr(EVP_PKEY) key = certificate_new_key();
    g_autoptr(X509) certificate =
        key ? certificate_new_leaf(host, key, authority->root, authority->key, now) : NULL;
    Leaf *leaf = certificate ? leaf_import(certificate, key) : NULL;

    if (!leaf) {
        fail_to_make(error, "a certificate");
        return NULL;
    }
    if (authority->recent.length == AUTHORITY_MAX_LEAVES)
        forget(authority, g_queue_peek_tail(&authority->recent));

    Minted *minted = g_new(Minted, 1);
    *minted = (Minted){g_strdup(host), g_steal_pointer(&certificate), leaf, {.data = minted}};
    g_hash_table_insert(authority->minted, minted->host, minted);
    g_queue_push_head_link(&authority->recent, &minted->link);
    return minted;
}

Leaf *authority_leaf(Authority *authority, const char *host, WallTime now, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&authority->lock);
    Minted *minted = g_hash_table_lookup(authority->minted, host);

    if (minted && !certificate_is_due(minted->certificate, now)) {
        g_queue_unlink(&authority->recent, &minted->link);
        g_queue_push_head_link(&authority->recent, &minted->link);
        return g_atomic_rc_box_acquire(minted->leaf);
    }
    if (minted)
        forget(authority, minted);
    minted = prepare(authority, now, error) ? mint(authority, host, now, error) : NULL;
    return minted ? g_atomic_rc_box_acquire(minted->leaf) : NULL;
}
