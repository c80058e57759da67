#include "http/date.h"

#include <glib.h>

static const WallTime now = {INT64_C(1800000000000000)}; /* January 2027 */

static void assert_date(const char *text, const char *expected)
{
    WallTime time = {0};

    g_assert_true(date_parse(text, now, &time));
    DateText formatted = date_format(time);
    g_assert_cmpstr(formatted.text, ==, expected);
}

static void test_three_layouts(void)
{
    const char *usual = "Sun, 06 Nov 1994 08:49:37 GMT";
    WallTime time = {0};

    g_assert_true(date_parse(usual, now, &time));
    g_assert_cmpint(time.us, ==, span_seconds(784111777).us);
    assert_date("Sunday, 06-Nov-94 08:49:37 GMT", usual);
    assert_date("Sun Nov  6 08:49:37 1994", usual);
    assert_date("SUN, 06 nov 1994 08:49:37 gmt ", usual);
    assert_date("Wed Nov 16 08:49:37 1994", "Wed, 16 Nov 1994 08:49:37 GMT");
    assert_date("Fri, 31 Dec 9999 23:59:59 GMT", "Fri, 31 Dec 9999 23:59:59 GMT");
}

static void test_short_years_are_at_most_fifty_ahead(void)
{
    assert_date("Friday, 01-Jan-77 00:00:00 GMT", "Fri, 01 Jan 2077 00:00:00 GMT");
    assert_date("Sunday, 01-Jan-78 00:00:00 GMT", "Sun, 01 Jan 1978 00:00:00 GMT");
}

static void test_near_misses(void)
{
    static const char *const cases[] = {
        NULL,
        "",
        "0",
        "Sun, 06 Nov 1994 08:49:37 UTC",
        "Sun, 06 Nov 94 08:49:37 GMT",
        "Sun 06 Nov 1994 08:49:37 GMT",
        "Sun, 06 Nov 1994 8:49:37 GMT",
        "Sun, 31 Nov 1994 08:49:37 GMT",
        "Sun, 06 Nov 1994 24:00:00 GMT",
        "Sun, 06 Nov 1994 08:49:37 GMT+1",
        "Sun, 06 Nov 0000 08:49:37 GMT",
        "Sun, 06 Nov",
    };
    WallTime time;

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        g_assert_false(date_parse(cases[i], now, &time));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/date/three-layouts", test_three_layouts);
    g_test_add_func("/date/short-years-are-at-most-fifty-ahead",
                    test_short_years_are_at_most_fifty_ahead);
    g_test_add_func("/date/near-misses", test_near_misses);
    return g_test_run();
}
