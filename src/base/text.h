/* A borrowed run of bytes, which need not end in NUL. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <string.h>

typedef struct {
    const char *data;
    size_t size;
} Text;

static inline Text text_of(const char *string)
{
    return (Text){string, strlen(string)};
}

static inline bool text_equal(Text a, Text b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* Equality that ignores ASCII letter case, as HTTP's names do. */
static inline bool text_is(Text text, const char *word)
{
    return text.size == strlen(word) &&
           (text.size == 0 || g_ascii_strncasecmp(text.data, word, text.size) == 0);
}
