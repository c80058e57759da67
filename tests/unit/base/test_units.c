#include "base/units.h"

#include <string.h>

static void test_spans(void)
{
    static const struct {
        const char *typed, *shown;
    } cases[] = {
        {"0", "0s"},      {"250ms", "250ms"},        {"90s", "1m30s"},    {"1h30m", "1h30m"},
        {"5 min", "5m"},  {"1 Hour 5 Secs", "1h5s"}, {"1.5s", "1s500ms"}, {"0.29s", "290ms"},
        {"36h", "1d12h"}, {"3650d", "3650d"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Span span;

        g_assert_true(units_parse_span(cases[i].typed, &span, NULL));
        g_assert_cmpstr(units_format_span(span).text, ==, cases[i].shown);
    }
    g_assert_cmpstr(units_format_span(SPAN_FOREVER).text, ==, "forever");
    g_assert_cmpstr(units_format_span(span_millis(-291400)).text, ==, "-4m51s");
}

static void test_bad_spans(void)
{
    static const char *const cases[][2] = {
        {"300", "needs a unit"},    {"", "not a duration"},
        {"-5s", "not a duration"},  {"1h30", "not a duration"},
        {"5m5m", "not a duration"}, {"1,5s", "not a duration"},
        {"1e3s", "not a duration"}, {"1month", "not a duration"},
        {"3650d1s", "too long"},    {"99999999999999999999d", "too long"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        Span span;

        g_assert_false(units_parse_span(cases[i][0], &span, &error));
        g_assert_nonnull(strstr(error->message, cases[i][1]));
    }
}

static void test_sizes(void)
{
    int64_t size;

    g_assert_true(units_parse_size("1.5 GiB", &size, NULL));
    g_assert_cmpint(size, ==, 1536 << 20);
    g_assert_cmpstr(units_format_size(size).text, ==, "1.5G");
    g_assert_cmpstr(units_format_size(64 << 20).text, ==, "64M");
    g_assert_cmpstr(units_format_size(0).text, ==, "0B");
    g_assert_true(units_parse_size("1024t", &size, NULL));
    g_assert_false(units_parse_size("1025t", &size, NULL));
    g_assert_false(units_parse_size("64", &size, NULL));
    g_assert_false(units_parse_size("64M more", &size, NULL));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/units/spans", test_spans);
    g_test_add_func("/units/bad-spans", test_bad_spans);
    g_test_add_func("/units/sizes", test_sizes);
    return g_test_run();
}
