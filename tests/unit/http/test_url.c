#include "base/error.h"
#include "http/url.h"
#include "messages.h"

static void test_one_spelling_for_each_host(void)
{
    static const char *const cases[][2] = {
        {"HTTP://API.Example.COM.:80", "http://api.example.com/"},
        {"https://a.test:443?x#y", "https://a.test/?x"},
        {"https://a.test:/?", "https://a.test/?"},
        {"https://a_b.test:080/A/../%7e?b=%2f", "https://a_b.test:80/A/../%7e?b=%2f"},
        {"http://127.1/", "http://127.0.0.1/"},
        {"http://0X7f000001./", "http://127.0.0.1/"},
        {"http://0177.0.0.1/", "http://127.0.0.1/"},
        {"http://2130706433/", "http://127.0.0.1/"},
        {"http://[::FFFF:7f00:1]:81/", "http://127.0.0.1:81/"},
        {"http://[0:0:0:0:0:0:0:1]", "http://[::1]/"},
        {"http://1st.test/caf\xc3\xa9", "http://1st.test/caf\xc3\xa9"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Url url;

        g_assert_true(url_parse(cases[i][0], &url, NULL));
        g_autofree char *text = url_format(&url);
        g_assert_cmpstr(text, ==, cases[i][1]);
    }
}

static void test_refusals_name_the_cause_and_quote_nothing(void)
{
    static const char *const cases[][2] = {
        {"", "http://"},
        {"ftp://a/", "http://"},
        {"http:/a", "http://"},
        {"http:///x", "no host"},
        {"http://:80/", "valid name"},
        {"http://me:hunter2@a/", "password"},
        {"http://a..b/", "valid name"},
        {"http://a../", "valid name"},
        {"http://%61/", "valid name"},
        {"http://a\\b/", "valid name"},
        {"http://\xc3\xa9/", "xn--"},
        {"http://a:0/", "port"},
        {"http://a:65536/", "port"},
        {"http://a:1:2/", "port"},
        {"http://[::1/", "[ADDRESS]"},
        {"http://[::1]x/", "[ADDRESS]"},
        {"http://[fe80::1%25eth0]/", "IPv6"},
        {"http://a/hunter2 x", "space"},
        {"http://a/?hunter2\r\n", "control"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        Url url;

        g_assert_false(url_parse(cases[i][0], &url, &error));
        g_assert_error(error, WEIR_ERROR, ERROR_INVALID);
        g_assert_nonnull(strstr(error->message, cases[i][1]));
        g_assert_null(strstr(error->message, "hunter2"));
    }
}

static void test_host_size_limit(void)
{
    g_autofree char *host = g_strnfill(HOST_SIZE, 'a');
    Origin origin;

    g_assert_true(url_parse_authority((Text){host, HOST_SIZE - 1}, true, &origin, NULL));
    g_assert_false(url_parse_authority((Text){host, HOST_SIZE}, true, &origin, NULL));
}

static void test_targets_and_parameters(void)
{
    Text name, value;
    Url url;

    g_assert_false(url_parse_target("*", &url, NULL));
    g_assert_true(url_parse_target("/p?&a=1=2&&b", &url, NULL));
    assert_text(url.path, "/p");
    g_assert_true(url_next_parameter(&url.query, &name, &value));
    assert_text(name, "a");
    assert_text(value, "1=2");
    g_assert_true(url_next_parameter(&url.query, &name, &value));
    assert_text(name, "b");
    assert_text(value, "");
    g_assert_false(url_next_parameter(&url.query, &name, &value));
}

/* Most are the examples of RFC 3986 5.4. */
static void test_resolving(void)
{
    static const char *const cases[][2] = {
        {"g", "http://a/b/c/g"},
        {"./g/", "http://a/b/c/g/"},
        {"/g", "http://a/g"},
        {"//g", "http://g/"},
        {"?y", "http://a/b/c/d;p?y"},
        {"#s", "http://a/b/c/d;p?q#s"},
        {"", "http://a/b/c/d;p?q"},
        {".", "http://a/b/c/"},
        {"..", "http://a/b/"},
        {"../../../g", "http://a/g"},
        {"g..//h", "http://a/b/c/g..//h"},
        {"g?y/../x#s/../x", "http://a/b/c/g?y/../x#s/../x"},
        {"HTTPS://B:443/%7e%2f", "https://b/%7e%2f"},
        {"/a b", "http://a/a%20b"},
        {"mailto:me@a", NULL},
        {"//me@g/", NULL},
    };
    Url base;

    g_assert_true(url_parse("http://a/b/c/d;p?q", &base, NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *resolved = url_resolve(&base, cases[i][0]);

        g_assert_cmpstr(resolved, ==, cases[i][1]);
    }
}

static void test_decoding(void)
{
    g_autofree char *decoded = url_decode(text_of("a%2Fb+%zz%4"));

    g_assert_cmpstr(decoded, ==, "a/b+%zz%4");
    g_assert_true(url_equal_decoded(text_of("a%5b%5D"), text_of("a[]")));
    g_assert_false(url_equal_decoded(text_of("a"), text_of("ab")));
    g_assert_cmpint(url_compare_names(text_of("%41%5Bx]"), text_of("a")), ==, 0);
    g_assert_cmpint(url_compare_names(text_of("a"), text_of("ab")), <, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/url/one-spelling-for-each-host", test_one_spelling_for_each_host);
    g_test_add_func("/url/refusals-name-the-cause-and-quote-nothing",
                    test_refusals_name_the_cause_and_quote_nothing);
    g_test_add_func("/url/host-size-limit", test_host_size_limit);
    g_test_add_func("/url/targets-and-parameters", test_targets_and_parameters);
    g_test_add_func("/url/resolving", test_resolving);
    g_test_add_func("/url/decoding", test_decoding);
    return g_test_run();
}
