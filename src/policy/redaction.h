/* Keeps credentials out of what weir writes down, and configured ones out of what it passes on. */
#pragma once

#include "http/request.h"
#include "policy/rulebook.h"

bool redaction_is_credential_header(Text name, const Settings *settings);

/* The URL as it may be stored, logged and shown. */
char *redaction_url(const Url *url, const Settings *settings);

/* Every credential (a string) of a request as it goes upstream, in each spelling an answer may
 * echo. */
GPtrArray *redaction_credentials(const Request *request, const Route *route);

/* Only those that are in the key, which every request that selects the same copy has too. */
GPtrArray *redaction_keyed_credentials(const Request *request, const Route *route);

/* Only those that weir added, which the client never knew. */
GPtrArray *redaction_added_secrets(const Route *route);

bool redaction_occurs(const GPtrArray *secrets, Text text);

/* Overwrites each occurrence in place, keeping the length. Returns whether there was one. */
bool redaction_mask(const GPtrArray *secrets, char *data, size_t size);
