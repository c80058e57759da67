/* Guesses which parts of a request are credentials, by their names and their looks. */
#pragma once

#include "base/text.h"
#include "policy/settings.h"

/* Whether a name has "key", "token" or the like in it. */
bool credential_has_word(Text name);

bool credential_is_parameter(Text encoded_name, const Settings *settings);

/* Whether it has a random-looking run. With `unbroken`, one of letters and digits alone. */
bool credential_has_token(Text text, bool unbroken);

/* Told of each piece that may be or hold a credential, from left to right. */
typedef void (*CredentialFound)(Text piece, void *data);

/* The random-looking runs themselves, such as the key in "KEY.json". */
void credential_find_tokens(Text text, CredentialFound found, void *data);

/* Whole segments, values and lone names, still percent-encoded. */
void credential_find_in_path(Text path, const Settings *settings, CredentialFound found,
                             void *data);
void credential_find_in_parameter(Text name, Text value, const Settings *settings,
                                  CredentialFound found, void *data);
