/* Keys and X.509 certificates, made to satisfy the strictest common clients. */
#pragma once

#include "base/time.h"

#include <glib.h>
#include <openssl/x509.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY, EVP_PKEY_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509, X509_free)

/* These return NULL on failure, which only a broken OpenSSL or a bad input can cause. */
EVP_PKEY *certificate_new_key(void);

/* Self-signed. Its name follows from its key, so a renewed one can stand in for the old. */
X509 *certificate_new_root(EVP_PKEY *key, WallTime now);

/* `host` is a name or an address without brackets. */
X509 *certificate_new_leaf(const char *host, EVP_PKEY *key, X509 *root, EVP_PKEY *root_key,
                           WallTime now);

/* Whether it is not yet valid, or into the last quarter of its life. */
bool certificate_is_due(const X509 *certificate, WallTime now);

char *certificate_to_pem(const X509 *certificate);
char *certificate_key_to_pem(const EVP_PKEY *key);
X509 *certificate_from_pem(const char *pem);
EVP_PKEY *certificate_key_from_pem(const char *pem);
