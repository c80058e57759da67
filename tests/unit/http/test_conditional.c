#include "http/conditional.h"
#include "messages.h"

#define MONDAY "Mon, 04 Jan 2027 00:00:00 GMT"
#define TUESDAY "Tue, 05 Jan 2027 00:00:00 GMT"

static bool judge(bool (*question)(const Fields *, const Fields *, WallTime), const char *asked,
                  const char *stored)
{
    g_auto(Fields) request = fields_from(asked);
    g_auto(Fields) response = fields_from(stored);

    return question(&request, &response, (WallTime){0});
}

static bool unmodified(const char *asked, const char *stored)
{
    return judge(conditional_is_unmodified, asked, stored);
}

static bool in_range(const char *asked, const char *stored)
{
    return judge(conditional_allows_range, asked, stored);
}

static void test_etags_compare_weakly(void)
{
    g_assert_true(unmodified("If-None-Match: \"x\", W/\"a,b\"", "ETag: \"a,b\""));
    g_assert_true(unmodified("If-None-Match: \"a\"", "ETag: W/\"a\""));
    g_assert_true(unmodified("If-None-Match: *", ""));
    g_assert_false(unmodified("If-None-Match: \"A\"", "ETag: \"a\""));
    g_assert_false(
        unmodified("If-None-Match: \"a\"\nIf-Modified-Since: " TUESDAY, "Last-Modified: " MONDAY));
}

static void test_dates(void)
{
    g_assert_true(unmodified("If-Modified-Since: " MONDAY, "Last-Modified: " MONDAY));
    g_assert_true(unmodified("If-Modified-Since: " TUESDAY, "Date: " MONDAY));
    g_assert_false(unmodified("If-Modified-Since: " MONDAY, "Last-Modified: " TUESDAY));
    g_assert_false(unmodified("If-Modified-Since: soon", "Last-Modified: " MONDAY));
}

static void test_ranges_need_strong_validators(void)
{
    g_assert_true(in_range("", ""));
    g_assert_true(in_range("If-Range: \"a\"", "ETag: \"a\""));
    g_assert_false(in_range("If-Range: W/\"a\"", "ETag: W/\"a\""));
    g_assert_false(in_range("If-Range: \"a\"", ""));
    g_assert_true(in_range("If-Range: " MONDAY, "Last-Modified: " MONDAY "\nDate: " TUESDAY));
    g_assert_false(in_range("If-Range: " MONDAY, "Last-Modified: " MONDAY "\nDate: " MONDAY));
    g_assert_false(in_range("If-Range: " TUESDAY, "Last-Modified: " MONDAY "\nDate: " TUESDAY));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/conditional/etags-compare-weakly", test_etags_compare_weakly);
    g_test_add_func("/conditional/dates", test_dates);
    g_test_add_func("/conditional/ranges-need-strong-validators",
                    test_ranges_need_strong_validators);
    return g_test_run();
}
