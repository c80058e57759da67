#include "http/links.h"

typedef struct {
    const Url *base;
    char *(*rewrite)(const char *absolute_url, void *data);
    void *data;
} Rewriter;

static const uint64_t link_fields =
    FIELD_BIT(FIELD_LOCATION) | FIELD_BIT(FIELD_CONTENT_LOCATION) | FIELD_BIT(FIELD_LINK);

bool links_present(const Fields *fields)
{
    return fields->present & link_fields;
}

static void append_reference(GString *value, Text text, const Rewriter *rewriter)
{
    g_autofree char *reference = g_strndup(text.data, text.size);
    g_autofree char *url = url_resolve(rewriter->base, reference);
    g_autofree char *rewritten = url ? rewriter->rewrite(url, rewriter->data) : NULL;

    g_string_append(value, rewritten ? rewritten : reference);
}

/* A URL may hold commas and a quoted title may hold brackets, so this is no ordinary list. */
static void append_links(GString *value, const char *links, const Rewriter *rewriter)
{
    bool quoted = false;

    while (*links) {
        char c = *links++;

        g_string_append_c(value, c);
        if (c == '"') {
            quoted = !quoted;
        } else if (quoted && c == '\\' && *links) {
            g_string_append_c(value, *links++);
        } else if (!quoted && c == '<') {
            size_t size = strcspn(links, ">");

            append_reference(value, (Text){links, size}, rewriter);
            links += size;
        }
    }
}

void links_rewrite(Fields *fields, const Url *base,
                   char *(*rewrite)(const char *absolute_url, void *data), void *data)
{
    const Rewriter rewriter = {base, rewrite, data};

    for (unsigned i = 0; i < fields->count; i++) {
        const Field *field = &fields->items[i];

        if (!(link_fields & FIELD_BIT(field->id)))
            continue;
        g_autoptr(GString) value = g_string_new(NULL);
        if (field->id == FIELD_LINK)
            append_links(value, field->value.data, &rewriter);
        else
            append_reference(value, field->value, &rewriter);
        fields_replace_value(fields, i, value->str);
    }
}
