#include "net/certificate.h"

#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, BIO_free_all)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509_EXTENSION, X509_EXTENSION_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GENERAL_NAMES, GENERAL_NAMES_free)

enum {
    ROOT_DAYS = 3650,
    LEAF_DAYS = 90,
    BACKDATED_DAYS = 2, /* for clients whose clocks are behind */
};

EVP_PKEY *certificate_new_key(void)
{
    return EVP_EC_gen("P-256");
}

static time_t seconds_of(WallTime time)
{
    return (time_t)(time.us / G_USEC_PER_SEC);
}

static X509 *start(EVP_PKEY *key, int days, WallTime now)
{
    g_autoptr(X509) certificate = X509_new();
    time_t epoch = seconds_of(now);
    uint64_t serial = 0;

    bool started = certificate && X509_set_version(certificate, X509_VERSION_3) &&
                   RAND_bytes((uint8_t *)&serial, sizeof(serial)) == 1 &&
                   ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
                   X509_time_adj_ex(X509_getm_notBefore(certificate), -BACKDATED_DAYS, 0, &epoch) &&
                   X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, &epoch) &&
                   X509_set_pubkey(certificate, key);
    return started ? g_steal_pointer(&certificate) : NULL;
}

static bool add_name(X509 *certificate, const char *field, const char *value)
{
    return X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), field, MBSTRING_UTF8,
                                      (const uint8_t *)value, -1, -1, 0);
}

/* `value` is in OpenSSL's config syntax, so it must never come from a client. */
static bool add_extension(X509 *certificate, X509 *issuer, int nid, const char *value)
{
    X509V3_CTX context;

    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    g_autoptr(X509_EXTENSION) extension = X509V3_EXT_conf_nid(NULL, &context, nid, value);
    return extension && X509_add_ext(certificate, extension, -1);
}

static bool add_host(X509 *certificate, const char *host)
{
    g_autoptr(GENERAL_NAMES) names = GENERAL_NAMES_new();
    int kind = g_hostname_is_ip_address(host) ? GEN_IPADD : GEN_DNS;
    GENERAL_NAME *name = a2i_GENERAL_NAME(NULL, NULL, NULL, kind, host, 0);

    return name && sk_GENERAL_NAME_push(names, name) &&
           X509_add1_ext_i2d(certificate, NID_subject_alt_name, names, 0, X509V3_ADD_DEFAULT) == 1;
}

/* Python 3.13 refuses a chain without key identifiers. */
static bool sign(X509 *certificate, X509 *issuer, EVP_PKEY *issuer_key)
{
    return X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
           add_extension(certificate, issuer, NID_subject_key_identifier, "hash") &&
           add_extension(certificate, issuer, NID_authority_key_identifier, "keyid:always") &&
           X509_sign(certificate, issuer_key, EVP_sha256());
}

X509 *certificate_new_root(EVP_PKEY *key, WallTime now)
{
    g_autoptr(X509) root = start(key, ROOT_DAYS, now);
    uint8_t digest[EVP_MAX_MD_SIZE];

    if (!root || !X509_pubkey_digest(root, EVP_sha256(), digest, NULL))
        return NULL;

    g_autofree char *name =
        g_strdup_printf("weir CA %02x%02x%02x%02x", digest[0], digest[1], digest[2], digest[3]);
    bool made = add_name(root, "O", "weir") && add_name(root, "CN", name) &&
                add_extension(root, root, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") &&
                add_extension(root, root, NID_key_usage, "critical,keyCertSign,cRLSign") &&
                sign(root, root, key);
    return made ? g_steal_pointer(&root) : NULL;
}

X509 *certificate_new_leaf(const char *host, EVP_PKEY *key, X509 *root, EVP_PKEY *root_key,
                           WallTime now)
{
    g_autoptr(X509) leaf = start(key, LEAF_DAYS, now);

    /* No common name: it cannot hold every host, and clients go by the alternative name. */
    bool made = leaf && add_name(leaf, "O", "weir") && add_host(leaf, host) &&
                add_extension(leaf, root, NID_basic_constraints, "critical,CA:FALSE") &&
                add_extension(leaf, root, NID_key_usage, "critical,digitalSignature") &&
                add_extension(leaf, root, NID_ext_key_usage, "serverAuth") &&
                sign(leaf, root, root_key);
    return made ? g_steal_pointer(&leaf) : NULL;
}

static time_t seconds_at(const ASN1_TIME *time)
{
    struct tm parts;

    return ASN1_TIME_to_tm(time, &parts) ? timegm(&parts) : 0;
}

bool certificate_is_due(const X509 *certificate, WallTime now)
{
    time_t first = seconds_at(X509_get0_notBefore(certificate));
    time_t last = seconds_at(X509_get0_notAfter(certificate));

    return seconds_of(now) < first || seconds_of(now) > last - (last - first) / 4;
}

static char *text_in(BIO *memory)
{
    char *data = NULL;
    long size = BIO_get_mem_data(memory, &data);

    return g_strndup(data, (size_t)size);
}

char *certificate_to_pem(const X509 *certificate)
{
    g_autoptr(BIO) memory = BIO_new(BIO_s_mem());

    return PEM_write_bio_X509(memory, certificate) ? text_in(memory) : NULL;
}

char *certificate_key_to_pem(const EVP_PKEY *key)
{
    g_autoptr(BIO) memory = BIO_new(BIO_s_mem());

    return PEM_write_bio_PrivateKey(memory, key, NULL, NULL, 0, NULL, NULL) ? text_in(memory)
                                                                            : NULL;
}

X509 *certificate_from_pem(const char *pem)
{
    g_autoptr(BIO) memory = BIO_new_mem_buf(pem, -1);

    return PEM_read_bio_X509(memory, NULL, NULL, NULL);
}

EVP_PKEY *certificate_key_from_pem(const char *pem)
{
    g_autoptr(BIO) memory = BIO_new_mem_buf(pem, -1);
    char no_password[] = ""; /* or an encrypted key would prompt at the terminal */

    return PEM_read_bio_PrivateKey(memory, NULL, NULL, no_password);
}
