/* Header fields written as text, a "Name: value" to a line. */
#pragma once

#include "http/fields.h"
#include "http/syntax.h"

static inline Fields fields_from(const char *lines)
{
    Text rest = text_of(lines), line, name, value;
    Fields fields = {0};

    while (rest.size > 0) {
        syntax_split(rest, '\n', &line, &rest);
        syntax_split(line, ':', &name, &value);
        fields_add_text(&fields, name, syntax_trim(value));
    }
    return fields;
}

static inline void assert_fields(const Fields *fields, const char *expected)
{
    g_autoptr(GString) lines = g_string_new(NULL);

    for (unsigned i = 0; i < fields->count; i++)
        g_string_append_printf(lines, "%s%s: %s", i > 0 ? "\n" : "", fields->items[i].name.data,
                               fields->items[i].value.data);
    g_assert_cmpstr(lines->str, ==, expected);
}

static inline void assert_text(Text text, const char *expected)
{
    g_autofree char *string = g_strndup(text.data, text.size);

    g_assert_cmpstr(string, ==, expected);
}
