/* The small grammars that field values share (RFC 9110 5.6). Nothing here allocates. */
#pragma once

#include "base/text.h"

#include <stdint.h>

/* An initialiser for a Text. */
#define TEXT(literal)                \
    {                                \
        literal, sizeof(literal) - 1 \
    }

bool syntax_is_token(Text text);

/* Without spaces and tabs at either end. */
Text syntax_trim(Text text);

/* Without its double quotes, if it has them. Backslashes stay. */
Text syntax_unquote(Text text);

/* Unlike g_ascii_tolower(), this costs no call. */
static inline char syntax_lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c | ' ' : c);
}

/* These two ignore ASCII letter case. */
static inline bool syntax_has_prefix(Text text, const char *prefix)
{
    for (size_t i = 0; prefix[i]; i++)
        if (i == text.size || syntax_lower(text.data[i]) != syntax_lower(prefix[i]))
            return false;
    return true;
}

bool syntax_contains(Text text, const char *word);

/* Splits at the first `separator`. Without one, returns false and all is `before`. */
bool syntax_split(Text text, char separator, Text *before, Text *after);

/*
 * Takes the next item off the front of `rest`, trimmed. Skips empty items, and separators in quoted
 * strings. False at the end.
 */
bool syntax_next_item(Text *rest, char separator, Text *item);

/* Digits and nothing else. A number too large for the type becomes INT64_MAX. */
bool syntax_parse_number(Text text, int64_t *number);
