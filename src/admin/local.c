#include "admin/local.h"

#include "admin/metrics.h"
#include "admin/page.h"
#include "admin/status.h"
#include "sys/clock.h"

static Answer *answer_status_page(Proxy *proxy G_GNUC_UNUSED)
{
    g_autofree char *html = page_html();
    g_autofree char *policy = page_security_policy();
    Answer *answer = answer_page(200, "text/html; charset=utf-8", text_of(html));

    fields_add(&answer->extra, "Content-Security-Policy", policy);
    fields_add(&answer->extra, "Referrer-Policy", "no-referrer"); /* its URL may hold the token */
    return answer;
}

static Answer *answer_status(Proxy *proxy)
{
    g_autoptr(json_t) status = status_of_proxy(proxy);
    g_autofree char *text = json_dumps(status, JSON_COMPACT | JSON_DIGITS);

    return answer_page(200, "application/json", text_of(text));
}

static Answer *answer_metrics(Proxy *proxy)
{
    g_autoptr(json_t) status = status_of_proxy(proxy);
    g_autofree char *text = metrics_format(status);

    return answer_page(200, METRICS_CONTENT_TYPE, text_of(text));
}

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
    {"/", answer_status_page},
    {"/_weir/status", answer_status},
    {"/_weir/metrics", answer_metrics},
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
