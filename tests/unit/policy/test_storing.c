#include "callers.h"

#define CC "Cache-Control: "
#define FREE "interval = 0\n"
#define RECHECK "fresh = 1-7|1200\nrecheck = 10m for 4h\n"

enum { MINUTE = 60, HOUR = 3600, DAY = 86400 };

static void test_what_is_kept(void)
{
    static const struct {
        const char *config, *request;
        int status;
        const char *response;
        bool kept;
    } cases[] = {
        {"", "", 200, "", true},
        {"", "", 404, "", false},
        {"", "", 404, CC "max-age=9", true},
        {"", "", 206, CC "max-age=9", false},
        {"", "", 304, CC "max-age=9", false},
        {"", "", 200, CC "no-store", false},
        {"", "", 200, CC "private", false},
        {"", "", 200, "Vary: a, *", false},
        {"", "", 200, CC "no-store, must-understand, max-age=9", true},
        {"", "", 599, CC "must-understand, max-age=9", false},
        {"", CC "no-store", 200, "", false},
        {"", "If-Match: *", 200, "", false},
        {"", "Authorization: a", 200, CC "max-age=9", false},
        {"", "Authorization: a", 200, CC "s-maxage=9", true},
        {"ignore = header Authorization", "Authorization: a", 200, "", true},
        {"[api a]\nurl = https://a.test\nheader = Authorization: b", "Authorization: a", 200, "",
         true},
        {"store-if = header X-Ok", "", 200, CC "max-age=9", false},
        {FREE, "", 200, "", false},
        {FREE, "", 200, CC "no-cache\nETag: \"1\"", true},
        {FREE "stale = 1m", "", 200, "", true},
        {"fresh = 1h", CC "no-store\nAuthorization: a", 200, CC "no-store, private", true},
        {"fresh = 1h", "", 404, CC "max-age=9", false},
        {"fresh = 1h\nstore-if = status 404", "", 404, "", true},
        {"fresh = never", "", 200, CC "max-age=9", false},
        {"fresh = never", "", 200, "ETag: \"1\"", true},
        {"fresh = never\nstale = 1m", "", 200, "", true},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Caller) caller = caller_new(cases[i].config, cases[i].request);
        g_auto(Copy) copy = answer_at(caller, after(0), cases[i].status, cases[i].response, "");

        g_test_message("%s / %s / %s", cases[i].config, cases[i].request, cases[i].response);
        g_assert_cmpint(storing_decide(&caller->lookup, &copy, NULL), ==,
                        cases[i].kept ? STORING_KEEP : STORING_SKIP);
    }
}

static void test_failure_never_replaces_data(void)
{
    g_autoptr(Caller) caller = caller_new("", "");
    g_auto(Copy) good = answer(caller, "");
    g_auto(Copy) failure = answer_at(caller, after(HOUR), 503, CC "max-age=9", "");

    g_assert_cmpint(storing_decide(&caller->lookup, &failure, NULL), ==, STORING_KEEP);
    g_assert_cmpint(storing_decide(&caller->lookup, &failure, &good), ==, STORING_SKIP);
}

static void test_confirming_updates_all_but_the_body(void)
{
    g_autoptr(Caller) caller = caller_new("", "");
    g_auto(Copy) stored = answer(caller, "A: 1\nA: 2\nB: 3\nAge: 50\nContent-Type: a/b");
    g_auto(Fields) update = fields_from("a: 4\na: 5\nContent-Type: text/html\nContent-Length: 0");
    g_auto(Copy) copy = storing_confirm(&stored, &update, after(60), span_seconds(1));

    assert_fields(&copy.fields,
                  "B: 3\nContent-Type: a/b\na: 4\na: 5\nDate: Mon, 04 Jan 2027 12:01:01 GMT");
    g_assert_cmpint(copy.sent.wall.us, ==, after(60).wall.us);
}

/* Stores an answer as the dispatcher would. Returns the stored copy's lifetime, or -1 if skipped.
 */
static int64_t refresh(const Caller *caller, Copy *stored, int64_t at, int status, const char *body)
{
    g_auto(Copy) copy = answer_at(caller, after(at), status, "", body);
    Storing storing = storing_decide(&caller->lookup, &copy, stored->status ? stored : NULL);

    if (storing == STORING_SKIP)
        return -1;
    if (storing == STORING_KEEP) {
        Copy replaced = *stored;

        *stored = copy;
        copy = replaced;
    } else {
        stored->sent = copy.sent;
        stored->rechecking_since = copy.rechecking_since;
    }
    return span_floor_seconds(freshness_of(stored, caller_settings(caller)).lifetime);
}

static void test_data_three_hours_late_is_picked_up(void)
{
    g_autoptr(Caller) caller = caller_new(RECHECK, "");
    g_auto(Copy) stored = {0};

    g_assert_cmpint(refresh(caller, &stored, -HOUR, 200, "old"), ==, HOUR);
    for (int at = 1; at < 3 * HOUR; at += 10 * MINUTE)
        g_assert_cmpint(refresh(caller, &stored, at, 200, "old"), ==, 10 * MINUTE);
    g_assert_cmpint(refresh(caller, &stored, 3 * HOUR, 200, "new"), ==, 21 * HOUR);
}

static void test_rechecks_end_and_start_again_next_day(void)
{
    g_autoptr(Caller) caller = caller_new(RECHECK, "");
    g_auto(Copy) stored = {0};

    refresh(caller, &stored, -HOUR, 200, "old");
    g_assert_cmpint(refresh(caller, &stored, HOUR, 200, "old"), ==, 10 * MINUTE);
    g_assert_cmpint(refresh(caller, &stored, 5 * HOUR, 200, "old"), ==, 19 * HOUR);
    g_assert_cmpint(refresh(caller, &stored, 6 * HOUR, 200, "old"), ==, 18 * HOUR);
    g_assert_cmpint(refresh(caller, &stored, DAY + 1, 200, "old"), ==, 10 * MINUTE);
}

static void test_failing_rechecks_do_not_prolong_old_data(void)
{
    g_autoptr(Caller) caller = caller_new(RECHECK, "");
    g_auto(Copy) stored = {0};

    refresh(caller, &stored, -HOUR, 200, "old");
    g_assert_cmpint(refresh(caller, &stored, HOUR, 404, ""), ==, 10 * MINUTE);
    g_assert_cmpint(stored.status, ==, 200);
    g_assert_cmpint(refresh(caller, &stored, 4 * HOUR, 404, ""), ==, -1);
    g_assert_cmpint(refresh(caller, &stored, DAY + 1, 404, ""), ==, -1);
}

static void test_not_yet_published_is_remembered_briefly(void)
{
    g_autoptr(Caller) caller = caller_new(RECHECK, "");
    g_auto(Copy) stored = {0};

    g_assert_cmpint(refresh(caller, &stored, 1, 204, ""), ==, 10 * MINUTE);
    g_assert_cmpint(refresh(caller, &stored, HOUR, 204, ""), ==, 10 * MINUTE);
    g_assert_cmpint(refresh(caller, &stored, 5 * HOUR, 204, ""), ==, -1);
    g_assert_cmpint(refresh(caller, &stored, 6 * HOUR, 200, "new"), ==, 18 * HOUR);
}

static bool shared(const char *config, const char *response)
{
    g_autoptr(Caller) first = caller_new(config, "User-Agent: a");
    g_autoptr(Caller) second = caller_new(config, "User-Agent: b");
    g_auto(Copy) copy = answer(first, response);

    return storing_may_share(&copy, &second->lookup);
}

static void test_sharing_a_fetch(void)
{
    g_assert_true(shared(FREE, ""));
    g_assert_true(shared("", CC "no-store"));
    g_assert_false(shared(FREE, CC "no-store"));
    g_assert_false(shared(FREE, CC "private"));
    g_assert_false(shared("", "Vary: User-Agent"));
}

static void test_cookies_and_counts_are_not_kept(void)
{
    g_auto(Fields) fields = fields_from("Set-Cookie: a\nA: 1\nx-ratelimit-remaining: 1\n"
                                        "RateLimit: r=1\nX-Rate-Limit-Reset: 1");
    g_auto(Fields) kept = storing_fields(&fields);

    assert_fields(&kept, "A: 1");
}

static void assert_invalidated(const char *config, const char *method, int status,
                               const char *expected)
{
    g_autoptr(Caller) caller = caller_with_body(config, method, SOME_URL, "", "");
    g_auto(Fields) fields = fields_from("Location: y#z\nContent-Location: http://a.test/y");
    g_autoptr(GPtrArray) urls =
        storing_invalidated(caller->request, caller_settings(caller), status, &fields);

    g_ptr_array_add(urls, NULL);
    g_autofree char *joined = g_strjoinv(" ", (char **)urls->pdata);
    g_assert_cmpstr(joined, ==, expected);
}

static void test_invalidation(void)
{
    assert_invalidated("", "POST", 303, SOME_URL " https://a.test/y");
    assert_invalidated("", "POST", 400, "");
    assert_invalidated("", "OPTIONS", 200, "");
    assert_invalidated("methods = GET POST", "POST", 200, "");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/storing/what-is-kept", test_what_is_kept);
    g_test_add_func("/storing/failure-never-replaces-data", test_failure_never_replaces_data);
    g_test_add_func("/storing/confirming-updates-all-but-the-body",
                    test_confirming_updates_all_but_the_body);
    g_test_add_func("/storing/data-three-hours-late-is-picked-up",
                    test_data_three_hours_late_is_picked_up);
    g_test_add_func("/storing/rechecks-end-and-start-again-next-day",
                    test_rechecks_end_and_start_again_next_day);
    g_test_add_func("/storing/failing-rechecks-do-not-prolong-old-data",
                    test_failing_rechecks_do_not_prolong_old_data);
    g_test_add_func("/storing/not-yet-published-is-remembered-briefly",
                    test_not_yet_published_is_remembered_briefly);
    g_test_add_func("/storing/sharing-a-fetch", test_sharing_a_fetch);
    g_test_add_func("/storing/cookies-and-counts-are-not-kept",
                    test_cookies_and_counts_are_not_kept);
    g_test_add_func("/storing/invalidation", test_invalidation);
    return g_test_run();
}
