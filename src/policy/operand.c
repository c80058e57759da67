#include "policy/operand.h"

#include "base/error.h"
#include "http/syntax.h"

static char *whole_url(const Rulebook *rulebook, const char *operand, GError **error)
{
    const char *name = operand + (*operand == '/');
    size_t size = strcspn(name, "/?");
    const Api *api = rulebook_api_named(rulebook, (Text){name, size});

    if (size > 0 && g_str_has_prefix(name + size - 1, "://"))
        return g_strdup(name);
    if (api)
        return api_url(api, name + size);
    error_set(error, ERROR_INVALID,
              "the URL must start with http:// or https://, or with the name of an API");
    return NULL;
}

static bool add_header(Fields *fields, const char *line, GError **error)
{
    Text name, value;

    if (!syntax_split(text_of(line), ':', &name, &value) || !syntax_is_token(name) ||
        strpbrk(line, "\r\n"))
        return error_set(error, ERROR_INVALID, "-H takes one line of the form \"Name: value\"");
    fields_add_text(fields, name, syntax_trim(value));
    return true;
}

Request *operand_request(const Rulebook *rulebook, const char *method, const char *operand,
                         const char *const *headers, GError **error)
{
    g_autofree char *url = whole_url(rulebook, operand, error);
    g_auto(Fields) fields = {0};

    if (!url)
        return NULL;
    for (; headers && *headers; headers++)
        if (!add_header(&fields, *headers, error))
            return NULL;
    return request_new(method, url, &fields, error);
}
