#include "http/directives.h"
#include "messages.h"

static Directives parse(const char *lines)
{
    g_auto(Fields) fields = fields_from(lines);

    return directives_of(&fields);
}

static void test_max_age(void)
{
    static const struct {
        const char *lines;
        int64_t seconds;
    } cases[] = {
        {"Cache-Control: x, MAX-AGE=007", 7},
        {"Cache-Control: max-age=\"7\"", 7},
        {"Cache-Control: x=\"a, max-age=1\", max-age=7", 7},
        {"Cache-Control: max-age=9\nCache-Control: max-age=7, max-age=8", 7},
        {"Cache-Control: max-age=99999999999999999999", INT64_C(2147483648)},
        {"Cache-Control: max-age=-7", 0},
        {"Cache-Control: max-age =7", 7},
        {"Cache-Control: max-age", 0},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Delta max_age = parse(cases[i].lines).max_age;

        g_assert_true(max_age.given);
        g_assert_cmpint(max_age.span.us, ==, span_seconds(cases[i].seconds).us);
    }
}

static void test_flags(void)
{
    g_assert_true(parse("Cache-Control: private=\"a, b\"").is_private);
    g_assert_true(parse("Cache-Control: max-age=5; No-Store").no_store);
    g_assert_false(parse("Cache-Control: x=\"no-store\", no-stored").no_store);
    g_assert_true(span_is_forever(parse("Cache-Control: max-stale").max_stale.span));
}

static void test_pragma_yields_to_cache_control(void)
{
    g_assert_true(parse("Pragma: no-cache").no_cache);
    g_assert_false(parse("Pragma: no-cache\nCache-Control: public").no_cache);
}

static void test_first_age_counts(void)
{
    g_auto(Fields) several = fields_from("Age: 5, 9\nAge: 7");
    g_auto(Fields) invalid = fields_from("Age: 5.0");

    g_assert_cmpint(directives_age(&several).us, ==, span_seconds(5).us);
    g_assert_cmpint(directives_age(&invalid).us, ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/directives/max-age", test_max_age);
    g_test_add_func("/directives/flags", test_flags);
    g_test_add_func("/directives/pragma-yields-to-cache-control",
                    test_pragma_yields_to_cache_control);
    g_test_add_func("/directives/first-age-counts", test_first_age_counts);
    return g_test_run();
}
