#include "admin/local.h"

#include "sys/clock.h"

static Answer *answer_authority(Proxy *proxy)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *pem = authority_pem(proxy_authority(proxy), clock_wall(), &error);

    if (!pem)
        return answer_problem(PROBLEM_UNAVAILABLE, "%s", error->message);
    return answer_page(200, "application/x-pem-file", text_of(pem));
}

static const struct {
    const char *path;
    Answer *(*answer)(Proxy *proxy);
} pages[] = {
    {"/_weir/ca.pem", answer_authority},
};

Answer *local_answer(Proxy *proxy, const Request *request)
{
    for (size_t i = 0; i < G_N_ELEMENTS(pages); i++) {
        if (!text_equal(request->url.path, text_of(pages[i].path)))
            continue;
        if (request_is(request, "GET") || request_is(request, "HEAD"))
            return pages[i].answer(proxy);

        Answer *refusal = answer_problem(PROBLEM_METHOD, "%s can only be read", pages[i].path);
        fields_add(&refusal->extra, "Allow", "GET, HEAD");
        return refusal;
    }
    return answer_problem(PROBLEM_NOT_FOUND,
                          "weir's own URLs are /, /_weir/status, /_weir/metrics and /_weir/ca.pem");
}
