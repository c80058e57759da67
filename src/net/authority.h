/* weir's certificate authority, made on first use, and the certificates it mints. Any thread. */
#pragma once

#include <glib.h>
#include <gnutls/abstract.h>

typedef struct Authority Authority;

/* A host's certificate and key, as GnuTLS takes them. Counted atomically. */
typedef struct {
    gnutls_pcert_st certificate;
    gnutls_privkey_t key;
} Leaf;

/* Touches no file until it is first used. */
Authority *authority_new(const char *state);
void authority_free(Authority *authority);

/* The contents of ca.pem. */
char *authority_pem(Authority *authority, GError **error);

/* A reference for the caller. `host` is a name or an address, as in an Origin. */
Leaf *authority_leaf(Authority *authority, const char *host, GError **error);
void leaf_unref(Leaf *leaf);
