#include "http/syntax.h"

bool syntax_is_token(Text text)
{
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];

        if (!g_ascii_isalnum(c) && c != '-' && (c == '\0' || !strchr("!#$%&'*+.^_`|~", c)))
            return false;
    }
    return text.size > 0;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

Text syntax_trim(Text text)
{
    while (text.size > 0 && is_blank(text.data[0]))
        text = (Text){text.data + 1, text.size - 1};
    while (text.size > 0 && is_blank(text.data[text.size - 1]))
        text.size--;
    return text;
}

Text syntax_unquote(Text text)
{
    if (text.size >= 2 && text.data[0] == '"' && text.data[text.size - 1] == '"')
        return (Text){text.data + 1, text.size - 2};
    return text;
}

bool syntax_contains(Text text, const char *word)
{
    for (; text.size > 0; text = (Text){text.data + 1, text.size - 1})
        if (syntax_has_prefix(text, word))
            return true;
    return false;
}

bool syntax_split(Text text, char separator, Text *before, Text *after)
{
    const char *found = text.size > 0 ? memchr(text.data, separator, text.size) : NULL;

    if (!found) {
        *before = text;
        *after = (Text){"", 0};
        return false;
    }
    size_t size = (size_t)(found - text.data);
    *before = (Text){text.data, size};
    *after = (Text){found + 1, text.size - size - 1};
    return true;
}

static size_t item_size(Text text, char separator)
{
    bool quoted = false;

    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '"')
            quoted = !quoted;
        else if (quoted && text.data[i] == '\\')
            i++;
        else if (!quoted && text.data[i] == separator)
            return i;
    }
    return text.size;
}

bool syntax_next_item(Text *rest, char separator, Text *item)
{
    while (rest->size > 0) {
        size_t size = item_size(*rest, separator);
        size_t taken = MIN(size + 1, rest->size);

        *item = syntax_trim((Text){rest->data, size});
        *rest = (Text){rest->data + taken, rest->size - taken};
        if (item->size > 0)
            return true;
    }
    return false;
}

bool syntax_parse_number(Text text, int64_t *number)
{
    int64_t value = 0;

    for (size_t i = 0; i < text.size; i++) {
        if (!g_ascii_isdigit(text.data[i]))
            return false;
        int digit = text.data[i] - '0';
        value = value > (INT64_MAX - digit) / 10 ? INT64_MAX : value * 10 + digit;
    }
    if (text.size == 0)
        return false;
    *number = value;
    return true;
}
