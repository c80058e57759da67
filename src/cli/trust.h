/* The files that make other programs trust weir's CA, as well as all that they trusted before. */
#pragma once

#include "config/config.h"

/* The variables that name a bundle of roots; NULL ends the list. */
extern const char *const trust_bundle_variables[];

/* wget built on GnuTLS heeds none of those, but reads the settings that this one names. */
#define TRUST_WGETRC_VARIABLE "SYSTEM_WGETRC"

typedef struct {
    char *bundle, *wgetrc; /* paths in the state folder */
} Trust;

/* Brings the files up to date. `authority` is the CA's certificate. */
bool trust_prepare(Trust *trust, const Config *config, const char *authority, GError **error);
void trust_clear(Trust *trust);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Trust, trust_clear)
