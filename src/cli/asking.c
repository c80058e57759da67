#include "cli/asking.h"

#include "base/error.h"
#include "policy/operand.h"
#include "policy/watch.h"

#include <stdio.h>

void asking_clear(Asking *asking)
{
    g_strfreev(asking->headers);
    g_strfreev(asking->data);
    g_free(asking->method);
}

Request *asking_request(const Asking *asking, const char *operand, const Config *config,
                        GError **error)
{
    const char *method = asking->method ? asking->method : asking->data ? "POST" : "GET";
    Request *request = operand_request(config->rulebook, method, operand,
                                       (const char *const *)asking->headers, error);

    if (request != NULL && !fields_have(&request->fields, FIELD_USER_AGENT))
        fields_add(&request->fields, "User-Agent", USER_AGENT);
    return request;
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
