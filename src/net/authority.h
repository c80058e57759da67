/*
 * weir's certificate authority, made on first use, and the certificates it mints. Any thread.
 *
 * ca.key is a PKCS #8 key and never changes. ca.pem is an X.509 certificate for it, made again when
 * it is missing or nears its end; a client that trusts an older one still accepts the leaves. So
 * several processes may use one folder, and standard tools can read both files.
 */
#pragma once

#include "base/time.h"

#include <glib.h>
#include <gnutls/abstract.h>

enum { AUTHORITY_MAX_LEAVES = 1024 }; /* the least recently used is dropped */

typedef struct Authority Authority;

/* A host's certificate and key, as GnuTLS takes them. Counted atomically. */
typedef struct {
    gnutls_pcert_st certificate;
    gnutls_privkey_t key;
} Leaf;

/* Touches no file until it is first used. */
Authority *authority_new(const char *state);
void authority_free(Authority *authority);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Authority, authority_free)

/* The contents of ca.pem. */
char *authority_pem(Authority *authority, WallTime now, GError **error);

/* A reference for the caller. `host` is a name or an address, as in an Origin. */
Leaf *authority_leaf(Authority *authority, const char *host, WallTime now, GError **error);
void leaf_unref(Leaf *leaf);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Leaf, leaf_unref)
