#include "callers.h"

#define API "[api a]\nurl = https://a.test\n"

static Key key_for(const char *config, const char *method, const char *url, const char *lines,
                   const char *body)
{
    g_autoptr(Caller) caller = caller_with_body(config, method, url, lines, body);

    return caller->lookup.key;
}

static bool same_url(const char *config, const char *a, const char *b)
{
    return digest_equal(key_for(config, "GET", a, "", "").url,
                        key_for(config, "GET", b, "", "").url);
}

static bool same_query(const char *config, const char *a, const char *b)
{
    g_autofree char *first = g_strconcat(SOME_URL "?", a, NULL);
    g_autofree char *second = g_strconcat(SOME_URL "?", b, NULL);

    return same_url(config, first, second);
}

static Key key_with(const char *config, const char *lines)
{
    return key_for(config, "GET", SOME_URL, lines, "");
}

static bool same_headers(const char *config, const char *a, const char *b)
{
    return digest_equal(key_with(config, a).headers, key_with(config, b).headers);
}

static void test_each_part_of_the_url_counts(void)
{
    g_assert_true(same_url("", SOME_URL, "https://A.test.:443/x"));
    g_assert_false(same_url("", SOME_URL, "http://a.test:443/x"));
    g_assert_false(same_url("", SOME_URL, "https://a.test:444/x"));
    g_assert_false(same_url("", SOME_URL, "https://b.test/x"));
    g_assert_false(same_url("", SOME_URL, "https://a.test/X"));
    g_assert_false(same_url("", SOME_URL "?a", SOME_URL "a"));
    g_assert_false(same_query("", "a", "a="));
    g_assert_false(same_query("", "a=1&b=2", "a=1%26b=2"));
}

static void test_order_counts_only_where_a_server_may_see_it(void)
{
    g_assert_true(same_query("", "b=1&a=2&b=3", "a=2&b=1&b=3"));
    g_assert_false(same_query("", "b=1&b=3", "b=3&b=1"));
    g_assert_false(same_query("", "b=1&%42=3", "%42=3&b=1"));
    g_assert_false(same_query("", "sort[b]=up&sort[a]=up", "sort[a]=up&sort[b]=up"));
    g_assert_false(same_query("", "distinct()&first()", "first()&distinct()"));
}

static void test_long_requests_count_to_their_end(void)
{
    g_autoptr(GString) query = g_string_new(NULL);
    g_autoptr(GString) lines = g_string_new(NULL);

    for (int i = 0; i < 300; i++) {
        g_string_append_printf(query, "p%d=%0*d&", i, i, 0);
        g_string_append_printf(lines, "H%d: %0*d\n", i, i, 0);
    }
    g_autofree char *longer_query = g_strconcat(query->str, "z=1", NULL);
    g_autofree char *more_lines = g_strconcat(lines->str, "Z: 1", NULL);
    g_assert_false(same_query("", query->str, longer_query));
    g_assert_false(same_headers("", lines->str, more_lines));
}

static void test_ignored_and_configured_parameters(void)
{
    g_assert_true(same_query("ignore = _", "a=1&%5F=2", "a=1"));
    g_assert_true(same_query(API "query = k=1", "k=2", ""));
    g_assert_true(digest_equal(key_with(API "query = k=1", "").url,
                               key_for("", "GET", SOME_URL "?k=1", "", "").url));
    g_assert_false(same_url(API "query = k=1", "http://a.test/?k=2", "http://a.test/"));
}

static void test_methods_and_bodies(void)
{
    g_autoptr(Caller) head = caller_with_body("", "HEAD", SOME_URL, "", "");
    Digest distinct[] = {
        head->lookup.key.url,
        key_for("", "GET", SOME_URL, "", "a").url,
        key_for("", "GET", SOME_URL, "", "b").url,
        key_for("", "POST", SOME_URL, "", "").url,
        key_for("", "POST", SOME_URL, "", "a").url,
        key_for("", "POST", SOME_URL, "Content-Type: text/csv", "a").url,
        key_for("", "PUT", SOME_URL, "", "a").url,
    };

    g_assert_true(digest_equal(distinct[0], key_with("", "").url));
    g_assert_true(digest_equal(distinct[0],
                               key_of_url(&head->secret, &head->request->url, head->lookup.route)));
    for (size_t i = 0; i < G_N_ELEMENTS(distinct); i++)
        for (size_t j = 0; j < i; j++)
            g_assert_false(digest_equal(distinct[i], distinct[j]));
}

static void test_harmless_headers(void)
{
    g_assert_true(same_headers("", "",
                               "Host: a\nUser-Agent: b\nAccept: */*\nAccept-Language: *\n"
                               "Accept-Encoding: br\nConnection: keep-alive\nTraceParent: 1\n"
                               "Sec-Fetch-Mode: cors\nPostman-Token: 2\nWeir-Token: 3\n"
                               "Proxy-Authorization: 4\nRange: bytes=1-\nIf-None-Match: *"));
    g_assert_true(same_headers("", "A: 1\nBb: 2\nC: 3", "c: 3\nbB: 2\na: 1"));
    g_assert_true(same_headers("ignore = header X-Nonce", "x-nonce: 1", ""));
    g_assert_false(same_headers("", "", "X-Tenant:"));
    g_assert_false(same_headers("", "", "Accept: text/csv"));
    g_assert_false(same_headers("", "A: 1\nA: 2", "A: 2\nA: 1"));
}

/* Else one client could store, under a tenant's key, an answer fetched without the tenant. */
static void test_what_the_origin_never_sees_is_not_in_the_key(void)
{
    g_assert_true(same_headers("", "X-Tenant: 1\nConnection: x-tenant", ""));
    g_assert_true(same_headers(API "header = X-Key: 1", "x-key: 2", ""));
}

static void test_credentials(void)
{
    static const char *const cases[] = {"Authorization: a", "Cookie: a",    "X-API-KEY: a",
                                        "Private-Token: a", "X-Session: a", "X-Mine: a"};
    Key none = key_with("", "X-Tenant: 1");

    g_assert_true(digest_equal(none.credentials, key_with("", "").credentials));
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_assert_false(
            digest_equal(none.credentials, key_with("secret = X-Mine", cases[i]).credentials));
        g_assert_false(same_headers("", "", cases[i]));
    }
    g_assert_false(digest_equal(key_with(API "header = X-Who: 1", "").credentials,
                                key_with(API "header = X-Who: 2", "").credentials));
    g_assert_true(same_headers("ignore = header Authorization", "Authorization: a", ""));
}

static bool cacheable(const char *config, const char *method, const char *lines)
{
    g_autoptr(Caller) caller = caller_with_body(config, method, SOME_URL, lines, "");

    return key_is_cacheable(caller->request, caller_settings(caller));
}

static void test_cacheable_requests(void)
{
    g_assert_true(cacheable("", "HEAD", "If-None-Match: *"));
    g_assert_false(cacheable("", "GET", "If-Match: \"a\""));
    g_assert_false(cacheable("", "POST", ""));
    g_assert_true(cacheable("methods = GET POST", "POST", ""));
    g_assert_false(cacheable("methods = GET POST", "POST", "If-None-Match: *"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/key/each-part-of-the-url-counts", test_each_part_of_the_url_counts);
    g_test_add_func("/key/order-counts-only-where-a-server-may-see-it",
                    test_order_counts_only_where_a_server_may_see_it);
    g_test_add_func("/key/long-requests-count-to-their-end", test_long_requests_count_to_their_end);
    g_test_add_func("/key/ignored-and-configured-parameters",
                    test_ignored_and_configured_parameters);
    g_test_add_func("/key/methods-and-bodies", test_methods_and_bodies);
    g_test_add_func("/key/harmless-headers", test_harmless_headers);
    g_test_add_func("/key/what-the-origin-never-sees-is-not-in-the-key",
                    test_what_the_origin_never_sees_is_not_in_the_key);
    g_test_add_func("/key/credentials", test_credentials);
    g_test_add_func("/key/cacheable-requests", test_cacheable_requests);
    return g_test_run();
}
