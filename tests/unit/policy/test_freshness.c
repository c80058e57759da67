#include "callers.h"

#define BY_ORIGIN "interval = 0\n"
#define CC "Cache-Control: "
#define IN_A_MINUTE "Mon, 04 Jan 2027 12:01:00 GMT"
#define A_MINUTE_AGO "Mon, 04 Jan 2027 11:59:00 GMT"

static int64_t lifetime(const char *config, int status, const char *lines)
{
    g_autoptr(Caller) caller = caller_new(config, "");
    g_auto(Copy) copy = answer_at(caller, after(0), status, lines, "");

    return span_floor_seconds(freshness_of(&copy, caller_settings(caller)).lifetime);
}

static Reuse reuse_at(const char *config, const char *response, const char *request, Moment now)
{
    g_autoptr(Caller) caller = caller_new(config, request);
    g_auto(Copy) copy = answer(caller, response);
    Freshness freshness = freshness_of(&copy, caller_settings(caller));

    return freshness_reuse(&copy, &freshness, &caller->lookup, now);
}

static bool selects(const char *config, const char *response, const char *first, const char *second)
{
    g_autoptr(Caller) fetcher = caller_new(config, first);
    g_autoptr(Caller) other = caller_new(config, second);
    g_auto(Copy) copy = answer(fetcher, response);
    Freshness freshness = freshness_of(&copy, caller_settings(other));

    return freshness_selects(&copy, &freshness, &other->lookup);
}

static void test_lifetimes(void)
{
    static const struct {
        const char *config;
        int status;
        const char *lines;
        int64_t seconds;
    } cases[] = {
        {"", 200, CC "max-age=9, s-maxage=7\nExpires: " IN_A_MINUTE, 7},
        {"", 500, CC "max-age=9\nExpires: 0", 9},
        {"", 200, "Expires: " IN_A_MINUTE, 60},
        {"", 200, "Expires: " IN_A_MINUTE "\nDate: never", 60},
        {"", 200, "Expires: " IN_A_MINUTE "\nExpires: -1", 0},
        {"", 200, CC "max-age=100\nAge: 30", 70},
        {"", 200, CC "max-age=100\nAge: 30\nDate: " A_MINUTE_AGO, 40},
        {"", 200, CC "max-age=100\nDate: " IN_A_MINUTE, 100},
        {"", 200, CC "max-age=100, no-cache", 0},
        {"", 200, CC "max-age=100, private", 0},
        {"", 200, "", 300},
        {"", 200, "Pragma: no-cache", 0},
        {"", 404, "Last-Modified: " A_MINUTE_AGO, 0},
        {BY_ORIGIN, 200, "", 0},
        {BY_ORIGIN, 404, "Last-Modified: " A_MINUTE_AGO, 6},
        {BY_ORIGIN, 403, "Last-Modified: " A_MINUTE_AGO, 0},
        {BY_ORIGIN, 200, "Last-Modified: Mon, 01 Jan 2001 00:00:00 GMT", 60},
        {"fresh = 1h", 200, CC "no-store\nAge: 9999", 3600},
        {"fresh = 1h", 404, CC "max-age=100", 0},
        {"fresh = never", 200, CC "max-age=100", 0},
        {"fresh = 1-7|1159", 200, "Age: 59", 86340},
        {"fresh = 1-7|1159", 200, "Age: 61", 300},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s / %s", cases[i].config, cases[i].lines);
        g_assert_cmpint(lifetime(cases[i].config, cases[i].status, cases[i].lines), ==,
                        cases[i].seconds);
    }
}

static void test_slow_answer_is_fresh_until_the_gate_opens(void)
{
    g_autoptr(Caller) caller = caller_new("interval = 1s", "");
    g_auto(Copy) copy = answer(caller, "");

    copy.delay = span_seconds(2);
    Freshness freshness = freshness_of(&copy, caller_settings(caller));
    g_assert_cmpint(freshness.decider, ==, DECIDED_BY_INTERVAL);
    g_assert_cmpint(freshness.lifetime.us, ==, span_seconds(3).us);
}

static void test_reuse(void)
{
    static const struct {
        const char *config, *response, *request;
        int64_t seconds;
        ReuseKind kind;
    } cases[] = {
        {"", CC "max-age=10", "", 9, REUSE_FRESH},
        {"", CC "max-age=10", "", 10, REUSE_NOT},
        {"", CC "max-age=10", CC "no-cache", 1, REUSE_NOT},
        {"", CC "max-age=10", "Pragma: no-cache", 1, REUSE_NOT},
        {"", CC "max-age=10", CC "max-age=0", 0, REUSE_NOT},
        {"", CC "max-age=10", CC "max-age=5", 4, REUSE_FRESH},
        {"", CC "max-age=10", CC "min-fresh=7", 4, REUSE_NOT},
        {"", CC "max-age=10", CC "max-age=0, stale-if-error=5", 4, REUSE_AS_FALLBACK},
        {"", CC "max-age=10", CC "max-stale=5", 14, REUSE_STALE},
        {"", CC "max-age=10", CC "max-stale=5", 16, REUSE_NOT},
        {"", CC "max-age=10", CC "max-stale, max-age=15", 16, REUSE_NOT},
        {"", CC "max-age=10", CC "stale-if-error=5", 14, REUSE_AS_FALLBACK},
        {"", CC "max-age=10, stale-if-error=5", "", 14, REUSE_AS_FALLBACK},
        {"", CC "max-age=10, stale-while-revalidate=5", "", 14, REUSE_WHILE_REFRESHING},
        {"", CC "max-age=10, stale-while-revalidate=5", "", 16, REUSE_NOT},
        {"", CC "max-age=10", "Authorization: a", 1, REUSE_NOT},
        {"", CC "max-age=10, public", "Authorization: a", 1, REUSE_FRESH},
        {"stale = 5s", CC "max-age=10", "", 14, REUSE_AS_FALLBACK},
        {"stale = 5s", CC "max-age=10", "", 15, REUSE_NOT},
        {"stale = 5s", CC "max-age=10, must-revalidate", CC "max-stale", 11, REUSE_NOT},
        {"stale = 5s", CC "max-age=10, proxy-revalidate", "", 11, REUSE_NOT},
        {"stale = 5s", CC "s-maxage=10", "", 11, REUSE_NOT},
        {"stale = 5s", CC "no-cache", "", 1, REUSE_NOT},
        {"fresh = 10s", "", CC "no-cache, max-age=0\nAuthorization: a", 9, REUSE_FRESH},
        {"fresh = 10s", "", CC "max-stale", 99, REUSE_STALE},
        {"fresh = 10s", CC "stale-while-revalidate=99", "", 11, REUSE_NOT},
        {"fresh = 10s", CC "stale-if-error=99", "", 11, REUSE_AS_FALLBACK},
        {"fresh = 10s\nstale = 5s", CC "must-revalidate", "", 11, REUSE_AS_FALLBACK},
        {"fresh = never", "", CC "max-stale", 0, REUSE_NOT},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s / %s / %s", cases[i].config, cases[i].response, cases[i].request);
        Reuse reuse =
            reuse_at(cases[i].config, cases[i].response, cases[i].request, after(cases[i].seconds));
        g_assert_cmpint(reuse.kind, ==, cases[i].kind);
    }
}

static void test_clock_stepping_back_lengthens_nothing(void)
{
    Moment now = after(20);

    now.wall = after(-3600).wall;
    Reuse reuse = reuse_at("", CC "max-age=15\nAge: 5", "", now);
    g_assert_cmpint(reuse.age.us, ==, span_seconds(25).us);
    g_assert_cmpint(reuse.ttl.us, ==, span_seconds(-10).us);

    now.boot++;
    g_assert_cmpint(reuse_at("fresh = 1d", "", CC "max-stale", now).kind, ==, REUSE_NOT);
}

static void test_origin_selects_by_vary_and_credentials(void)
{
    const char *varied = CC "max-age=9\nVary: a, Accept-Language, Accept-Encoding, Accept";

    g_assert_true(selects("", varied, "A: 1\nB: 1", "A: 1\nB: 2\nAccept-Encoding: gzip"));
    g_assert_true(selects("", varied, "A: 1, 2", "A: 1\nA: 2\nAccept: */*"));
    g_assert_true(selects("", varied, "Accept-Language: en, de", "Accept-Language: DE,en"));
    g_assert_true(selects("ignore = header A", varied, "A: 1", "A: 2"));
    g_assert_false(selects("", varied, "Accept-Language: en", "Accept-Language: en;q=0.1"));
    g_assert_false(selects("", varied, "A: \"1, 2\"", "A: \"1,2\""));
    g_assert_false(selects("", varied, "A: 1", "Accept: 1"));
    g_assert_false(selects("", varied, "A:", ""));
    g_assert_false(selects("", CC "max-age=9, public", "Cookie: a", ""));
}

static void test_weir_selects_by_all_headers(void)
{
    g_assert_false(selects("", "", "B: 1", "B: 2"));
    g_assert_false(selects("fresh = 1h", CC "max-age=9", "B: 1", "B: 2"));
    g_assert_true(selects("fresh = 1h", "Vary: *", "User-Agent: a", "User-Agent: b"));
    g_assert_false(selects("fresh = 1h", "Vary: User-Agent", "User-Agent: a", "User-Agent: b"));
}

static void test_no_transform_keeps_gzip_from_plain_clients(void)
{
    const char *fixed = CC "max-age=9, no-transform\nContent-Encoding: gzip";

    g_assert_false(selects("", fixed, "Accept-Encoding: gzip", ""));
    g_assert_true(selects("", fixed, "Accept-Encoding: gzip", "Accept-Encoding: gzip, br"));
}

static void test_only_if_cached(void)
{
    g_autoptr(Caller) offline = caller_new("", CC "only-if-cached");
    g_autoptr(Caller) usual = caller_new("", "");

    g_assert_true(freshness_forbids_fetch(offline->request));
    g_assert_false(freshness_forbids_fetch(usual->request));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/freshness/lifetimes", test_lifetimes);
    g_test_add_func("/freshness/slow-answer-is-fresh-until-the-gate-opens",
                    test_slow_answer_is_fresh_until_the_gate_opens);
    g_test_add_func("/freshness/reuse", test_reuse);
    g_test_add_func("/freshness/clock-stepping-back-lengthens-nothing",
                    test_clock_stepping_back_lengthens_nothing);
    g_test_add_func("/freshness/origin-selects-by-vary-and-credentials",
                    test_origin_selects_by_vary_and_credentials);
    g_test_add_func("/freshness/weir-selects-by-all-headers", test_weir_selects_by_all_headers);
    g_test_add_func("/freshness/no-transform-keeps-gzip-from-plain-clients",
                    test_no_transform_keeps_gzip_from_plain_clients);
    g_test_add_func("/freshness/only-if-cached", test_only_if_cached);
    return g_test_run();
}
