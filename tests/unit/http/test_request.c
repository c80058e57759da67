#include "http/request.h"
#include "messages.h"

static void test_copy_outlives_its_source(void)
{
    g_auto(Fields) fields = fields_from("A: 1");
    Request *source = request_new("PUT", "http://a.test/p?", &fields, NULL);

    source->body_size = 3;
    g_autoptr(Request) copy = request_copy(source);
    request_free(source);

    g_autofree char *url = url_format(&copy->url);
    g_assert_cmpstr(url, ==, "http://a.test/p?");
    g_assert_true(request_is(copy, "PUT"));
    g_assert_cmpint(copy->body_size, ==, 3);
    assert_fields(&copy->fields, "A: 1");
}

static void test_bad_method_or_url(void)
{
    g_assert_null(request_new("GET /", "http://a.test/", NULL, NULL));
    g_assert_null(request_new("GET", "a.test", NULL, NULL));
}

static void test_unknown_methods_are_unsafe(void)
{
    g_assert_true(request_is_safe(&(Request){.method = "HEAD"}));
    g_assert_true(request_is_safe(&(Request){.method = "QUERY"}));
    g_assert_false(request_is_safe(&(Request){.method = "POST"}));
    g_assert_false(request_is_safe(&(Request){.method = "get"}));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/request/copy-outlives-its-source", test_copy_outlives_its_source);
    g_test_add_func("/request/bad-method-or-url", test_bad_method_or_url);
    g_test_add_func("/request/unknown-methods-are-unsafe", test_unknown_methods_are_unsafe);
    return g_test_run();
}
