#include "http/request.h"

#include "base/error.h"
#include "http/syntax.h"

/* The method, path and query follow the struct in its allocation. */
Request *request_copy(const Request *request)
{
    Text method = text_of(request->method), path = request->url.path, query = request->url.query;
    Request *copy = g_malloc0(sizeof *copy + method.size + path.size + query.size + 3);
    char *next = (char *)(copy + 1);

    *copy = *request;
    copy->fields = fields_copy(&request->fields);
    copy->method = memcpy(next, method.data, method.size);
    next += method.size + 1;
    copy->url.path.data = memcpy(next, path.data, path.size);
    next += path.size + 1;
    if (query.data)
        copy->url.query.data = memcpy(next, query.data, query.size);
    return copy;
}

Request *request_new(const char *method, const char *url, const Fields *fields, GError **error)
{
    Request request = {.method = method, .fields = fields ? *fields : (Fields){0}};

    if (!syntax_is_token(text_of(method))) {
        error_set(error, ERROR_INVALID, "the method is not a single word");
        return NULL;
    }
    return url_parse(url, &request.url, error) ? request_copy(&request) : NULL;
}

void request_free(Request *request)
{
    if (!request)
        return;
    fields_clear(&request->fields);
    g_free(request);
}

bool request_is_safe(const Request *request)
{
    return request_is_read(request) || request_is(request, "OPTIONS") ||
           request_is(request, "TRACE") || request_is(request, "QUERY");
}
