#include "policy/document.h"

#include "http/syntax.h"

/* The brackets that are open at the last place where the text could be ended. */
typedef struct {
    size_t end;
    unsigned depth;
    char closers[DOCUMENT_MAX_DEPTH];
} Outline;

static bool trace_outline(Text body, Outline *outline)
{
    bool in_string = false;

    for (size_t i = 0; i < body.size; i++) {
        char c = body.data[i];

        if (c == '"') {
            in_string = !in_string;
        } else if (in_string) {
            i += c == '\\';
        } else if (c == '{' || c == '[') {
            if (outline->depth == DOCUMENT_MAX_DEPTH)
                return false;
            outline->closers[outline->depth++] = c == '{' ? '}' : ']';
            outline->end = i + 1;
        } else if ((c == '}' || c == ']') && outline->depth > 0) {
            outline->depth--;
            outline->end = i + 1;
        } else if (c == ',') {
            outline->end = i;
        }
    }
    return true;
}

json_t *document_parse(Text body, bool is_cut)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    const size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL;
    Outline outline = {0};
    json_error_t error;

    if (syntax_has_prefix(body, byte_order_mark))
        body = (Text){body.data + strlen(byte_order_mark), body.size - strlen(byte_order_mark)};
    if (body.size == 0 || !trace_outline(body, &outline))
        return NULL;

    /* A refusal worded in Latin-1 is a refusal all the same. */
    g_autofree char *valid =
        g_utf8_make_valid(body.data, (gssize)(is_cut ? outline.end : body.size));
    g_autoptr(GString) text = g_string_new(valid);
    while (is_cut && outline.depth > 0)
        g_string_append_c(text, outline.closers[--outline.depth]);

    json_t *document = json_loadb(text->str, text->len, flags, &error);
    if (!document && json_error_code(&error) == json_error_numeric_overflow)
        document = json_loadb(text->str, text->len, flags | JSON_DECODE_INT_AS_REAL, NULL);
    return document;
}

char **document_split_pointer(const char *pointer)
{
    if (*pointer != '/')
        return NULL;

    g_auto(GStrv) steps = g_strsplit(pointer + 1, "/", -1);
    for (char **step = steps; *step; step++) {
        char *out = *step;

        for (const char *in = *step; *in; in++) {
            if (*in != '~')
                *out++ = *in;
            else if (in[1] == '0' || in[1] == '1')
                *out++ = *++in == '0' ? '~' : '/';
            else
                return NULL;
        }
        *out = '\0';
    }
    return g_steal_pointer(&steps);
}

static bool is_index(const char *step, int64_t *index)
{
    return syntax_parse_number(text_of(step), index) && (step[0] != '0' || !step[1]);
}

const json_t *document_find(const json_t *document, char *const *steps)
{
    for (; document && *steps; steps++) {
        int64_t index;

        if (json_is_array(document) && is_index(*steps, &index))
            document = json_array_get(document, (size_t)MIN(index, INT32_MAX));
        else
            document = json_object_get(document, *steps);
    }
    return document;
}

bool document_may_have(Text body, char *const *steps)
{
    if (body.size == 0)
        return false;
    if (memchr(body.data, '\\', body.size))
        return true; /* a name may be spelt with escapes */
    for (; *steps; steps++) {
        int64_t index;

        if (!is_index(*steps, &index) && !memmem(body.data, body.size, *steps, strlen(*steps)))
            return false;
    }
    return true;
}
