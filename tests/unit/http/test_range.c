#include "http/range.h"

#include <glib.h>

static void assert_part(const char *value, int64_t offset, int64_t length)
{
    Range range = range_parse(value, 10);

    g_assert_cmpint(range.kind, ==, RANGE_SATISFIABLE);
    g_assert_cmpint(range.offset, ==, offset);
    g_assert_cmpint(range.length, ==, length);
}

static void test_parts(void)
{
    assert_part("bytes=0-0", 0, 1);
    assert_part("Bytes= 2-4 ,", 2, 3);
    assert_part("bytes=7-", 7, 3);
    assert_part("bytes=9-99999999999999999999", 9, 1);
    assert_part("bytes=-3", 7, 3);
    assert_part("bytes=-30", 0, 10);
}

static void test_past_the_end(void)
{
    g_assert_cmpint(range_parse("bytes=10-", 10).kind, ==, RANGE_UNSATISFIABLE);
    g_assert_cmpint(range_parse("bytes=-0", 10).kind, ==, RANGE_UNSATISFIABLE);
}

static void test_the_rest_is_ignored(void)
{
    static const char *const cases[] = {"",          "bytes=",    "bytes=-",   "bytes=3",
                                        "bytes=4-2", "items=0-1", "bytes=1-x", "bytes=0-1,3-4"};

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        g_assert_cmpint(range_parse(cases[i], 10).kind, ==, RANGE_IGNORED);
    g_assert_cmpint(range_parse("bytes=-1", 0).kind, ==, RANGE_IGNORED);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/range/parts", test_parts);
    g_test_add_func("/range/past-the-end", test_past_the_end);
    g_test_add_func("/range/the-rest-is-ignored", test_the_rest_is_ignored);
    return g_test_run();
}
