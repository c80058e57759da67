#include "callers.h"
#include "policy/view.h"

#define PLAIN "Date: d\nETag: \"1\"\nContent-Type: a/b\nContent-Length: 10"
#define PACKED PLAIN "\nContent-Encoding: gzip"

static void assert_view(const char *stored, const char *lines, View expected, const char *shown)
{
    g_autoptr(Caller) fetcher = caller_new("", "Accept-Encoding: gzip");
    g_autoptr(Caller) caller = caller_new("", lines);
    g_auto(Copy) copy = answer(fetcher, stored);
    View view = view_choose(caller->request, &copy, 10);
    g_auto(Fields) fields = view_fields(&view, &copy, 10);

    g_assert_cmpint(view.status, ==, expected.status);
    g_assert_cmpint(view.decoded, ==, expected.decoded);
    g_assert_cmpint(view.offset, ==, expected.offset);
    g_assert_cmpint(view.length, ==, expected.length);
    g_assert_cmpint(view_is_plain(&view, &copy), ==, strcmp(stored, shown) == 0);
    assert_fields(&fields, shown);
}

static void test_whole(void)
{
    assert_view(PLAIN, "If-None-Match: \"2\"", (View){200, false, 0, 10}, PLAIN);
    assert_view(PLAIN, "Range: bytes=1-\nIf-Range: \"2\"", (View){200, false, 0, 10}, PLAIN);
    assert_view(PACKED, "Accept-Encoding: gzip", (View){200, false, 0, 10}, PACKED);
}

static void test_unmodified(void)
{
    assert_view(PLAIN, "If-None-Match: \"1\"\nRange: bytes=1-", (View){304, false, 0, 10},
                "Date: d\nETag: \"1\"");
}

static void test_ranges(void)
{
    assert_view(PLAIN, "Range: bytes=2-4", (View){206, false, 2, 3},
                "Date: d\nETag: \"1\"\nContent-Type: a/b\nContent-Range: bytes 2-4/10");
    assert_view(PLAIN "\nCache-Control: max-age=9", "Range: bytes=10-", (View){416, false, 0, 0},
                "Date: d\nETag: \"1\"\nContent-Range: bytes */10");
}

static void test_gzip_has_parts_only_if_the_origin_says_so(void)
{
    const char *request = "Accept-Encoding: gzip\nRange: bytes=2-4";

    assert_view(PACKED, request, (View){200, false, 0, 10}, PACKED);
    assert_view(
        "Date: d\nContent-Encoding: gzip\nAccept-Ranges: bytes", request, (View){206, false, 2, 3},
        "Date: d\nContent-Encoding: gzip\nAccept-Ranges: bytes\nContent-Range: bytes 2-4/10");
}

static void test_decoding(void)
{
    assert_view(PACKED "\nContent-MD5: x", "Range: bytes=2-4", (View){200, true, 0, -1},
                "Date: d\nContent-Type: a/b\nETag: W/\"1\"\nVary: Accept-Encoding");
    assert_view(PACKED, "If-None-Match: W/\"1\"", (View){304, true, 0, -1},
                "Date: d\nETag: W/\"1\"\nVary: Accept-Encoding");
}

static void test_unasked_gzip_and_errors_pass_as_they_are(void)
{
    g_autoptr(Caller) caller = caller_new("store-if = header X-Ok", "If-None-Match: *");
    g_auto(Copy) disguised = answer(caller, PACKED);
    g_auto(Copy) missing = answer_at(caller, after(0), 404, PLAIN, "");
    View first = view_choose(caller->request, &disguised, 10);
    View second = view_choose(caller->request, &missing, 10);

    g_assert_true(view_is_plain(&first, &disguised));
    g_assert_true(view_is_plain(&second, &missing));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/view/whole", test_whole);
    g_test_add_func("/view/unmodified", test_unmodified);
    g_test_add_func("/view/ranges", test_ranges);
    g_test_add_func("/view/gzip-has-parts-only-if-the-origin-says-so",
                    test_gzip_has_parts_only_if_the_origin_says_so);
    g_test_add_func("/view/decoding", test_decoding);
    g_test_add_func("/view/unasked-gzip-and-errors-pass-as-they-are",
                    test_unasked_gzip_and_errors_pass_as_they_are);
    return g_test_run();
}
