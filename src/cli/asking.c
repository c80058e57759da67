#include "cli/asking.h"

#include "base/error.h"
#include "http/syntax.h"
#include "policy/watch.h"

#include <stdio.h>

void asking_clear(Asking *asking)
{
    g_strfreev(asking->headers);
    g_strfreev(asking->data);
    g_free(asking->method);
}

/* The error does not quote the line, which may hold a key. */
static bool add_header(Fields *fields, const char *line, GError **error)
{
    Text name, value;

    if (!syntax_split(text_of(line), ':', &name, &value) || !syntax_is_token(name) ||
        strpbrk(line, "\r\n") != NULL)
        return error_set(error, ERROR_INVALID, "-H takes one line of the form \"Name: value\"");
    fields_add_text(fields, name, syntax_trim(value));
    return true;
}

/* A name stands for the API's first url, as it does in a path on the proxy. */
static char *expand_name(const Config *config, const char *operand)
{
    size_t size = strcspn(operand, "/?");
    const Api *api = rulebook_api_named(config->rulebook, (Text){operand, size});

    if (api == NULL || api->urls->len == 0)
        return g_strdup(operand);

    g_autofree char *root = url_format(api->urls->pdata[0]);
    bool overlaps = g_str_has_suffix(root, "/") && operand[size] == '/';
    return g_strconcat(root, operand + size + overlaps, NULL);
}

Request *asking_request(const Asking *asking, const char *operand, const Config *config,
                        GError **error)
{
    const char *method = asking->method ? asking->method : asking->data ? "POST" : "GET";
    g_autofree char *url = expand_name(config, operand);
    g_auto(Fields) fields = {0};

    for (char **line = asking->headers; line != NULL && *line != NULL; line++)
        if (!add_header(&fields, *line, error))
            return NULL;
    if (!fields_have(&fields, FIELD_USER_AGENT))
        fields_add(&fields, "User-Agent", USER_AGENT);
    return request_new(method, url, &fields, error);
}

static bool append_stream(GString *body, FILE *stream)
{
    char buffer[BUFSIZ];

    while (!feof(stream) && !ferror(stream))
        g_string_append_len(body, buffer, (gssize)fread(buffer, 1, sizeof buffer, stream));
    return !ferror(stream);
}

static bool append_file(GString *body, const char *name, GError **error)
{
    bool is_input = strcmp(name, "-") == 0;
    FILE *stream = is_input ? stdin : fopen(name, "rbe");
    bool whole = (stream && append_stream(body, stream)) ||
                 error_set_errno(error, "cannot read %s", is_input ? "standard input" : name);

    if (stream != NULL && !is_input)
        (void)fclose(stream);
    return whole;
}

GBytes *asking_body(const Asking *asking, GError **error)
{
    g_autoptr(GString) body = g_string_new("");

    for (char **part = asking->data; part != NULL && *part != NULL; part++) {
        if (part != asking->data)
            g_string_append_c(body, '&');
        if (**part != '@')
            g_string_append(body, *part);
        else if (!append_file(body, *part + 1, error))
            return NULL;
    }
    return g_string_free_to_bytes(g_steal_pointer(&body));
}
