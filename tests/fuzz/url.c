/* A URL, then optionally a line with a reference to resolve against it. */
#include "../unit/policy/callers.h"
#include "fuzz.h"
#include "policy/redaction.h"

static void assert_reads_back(const char *text)
{
    Url url;

    g_assert_true(url_parse(text, &url, NULL));
    g_autofree char *again = url_format(&url);
    g_assert_true(g_str_has_prefix(text, again));
    g_assert_true(text[strlen(again)] == '\0' || text[strlen(again)] == '#');
}

/* The key of a request must be that of the request that the origin gets. */
static void check_forwarding(const Request *request, const Route *route)
{
    Forward forward = forward_plan(request, route, NULL, "weir");
    Url sent = request->url;

    g_assert_true(url_parse_target(forward.target, &sent, NULL));
    g_assert_true(digest_equal(key_of_url(NULL, &sent, route), key_of(NULL, request, route).url));
    forward_clear(&forward);
}

static void fuzz(Text input)
{
    static Config *config;
    g_auto(GStrv) lines = g_strsplit(input.data, "\n", 2);
    g_autoptr(Request) request = lines[0] ? request_new("GET", lines[0], NULL, NULL) : NULL;

    if (!config)
        config = config_from("ignore = _\n[api a]\nurl = http://a\nquery = key=ours");
    if (!request)
        return;

    const Route *route = rulebook_route(config->rulebook, &request->url);
    g_autofree char *formatted = url_format(&request->url);
    g_autofree char *redacted = redaction_url(&request->url, &route->settings);
    g_autofree char *resolved = lines[1] ? url_resolve(&request->url, lines[1]) : NULL;

    assert_reads_back(formatted);
    assert_reads_back(redacted);
    if (resolved)
        assert_reads_back(resolved);
    check_forwarding(request, route);
    g_ptr_array_unref(redaction_credentials(request, route));
}
