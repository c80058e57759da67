#include "callers.h"
#include "policy/rota.h"
#include "policy/watch.h"

#define API "[api a]\nurl = https://a.test\n"

static int64_t period_seconds(const char *config, unsigned api, unsigned rule)
{
    g_autoptr(Caller) caller = caller_new(config, "");

    return span_floor_seconds(watch_period(caller->lookup.route, (Crowd){api, rule}));
}

static void test_crowd_shares_the_tightest_limit(void)
{
    const char *ruled = API "interval = 1s\n[rule r]\napi = a\nmatch = /x\n";
    g_autofree char *per_url = g_strconcat(ruled, "interval = 2h per url\n", NULL);
    g_autofree char *quota = g_strconcat(ruled, "quota = 6 per 1h\n", NULL);
    g_autofree char *uncounted = g_strconcat(ruled, "counted = no\n", NULL);

    g_assert_cmpint(period_seconds("", 1, 1), ==, 300);
    g_assert_cmpint(period_seconds("", 3, 3), ==, 900);
    g_assert_cmpint(period_seconds("interval = 0\n", 3, 3), ==, 0);
    g_assert_cmpint(period_seconds("quota = 24 per day at 00:00 UTC\n", 2, 2), ==, 7200);
    g_assert_cmpint(period_seconds("quota = 31 per month at 00:00 UTC\n", 1, 1), ==, 86400);
    g_assert_cmpint(period_seconds(per_url, 5, 5), ==, 7200);
    g_assert_cmpint(period_seconds(quota, 5, 2), ==, 1200);
    g_assert_cmpint(period_seconds(uncounted, 5, 2), ==, 0);
}

/* The delay `age` seconds after a fetch at noon that brought a copy with these fields. */
static double delay_after(const char *config, const char *lines, int64_t age, double chance)
{
    g_autoptr(Caller) caller = caller_new(config, "");
    g_auto(Copy) copy = answer(caller, lines);
    Freshness freshness = freshness_of(&copy, caller_settings(caller));
    WatchFacts facts = {span_seconds(age), &freshness, 0};
    Span period = watch_period(caller->lookup.route, (Crowd){1, 1});

    return (double)watch_delay(caller_settings(caller), period, &facts, after(age).wall, chance)
               .us /
           1e6;
}

static void test_steady_pace(void)
{
    g_assert_cmpfloat(delay_after("interval = 10s\n", "", 4, 0.5), ==, 6);
    g_assert_cmpfloat(delay_after("interval = 10s\n", "", 40, 0.5), ==, 0);
    g_assert_cmpfloat(delay_after("interval = 0\n", "", 4, 0.5), ==, 56);
}

static void test_origins_lifetime_is_honoured(void)
{
    g_assert_cmpfloat(delay_after("interval = 10s\n", "Cache-Control: max-age=600", 4, 0), ==, 596);
    g_assert_cmpfloat(delay_after("interval = 10s\n", "Cache-Control: max-age=1", 4, 0), ==, 6);
}

static void test_jitter_follows_only_a_moment(void)
{
    g_assert_cmpfloat(delay_after("fresh = 1-5|1300\n", "", 600, 0), ==, 3001);
    g_assert_cmpfloat(delay_after("fresh = 1-5|1300\n", "", 600, 0.5), ==, 3002.5);
    g_assert_cmpfloat(delay_after("fresh = 1-5|0900-1700|60\n", "", 10, 0.5), ==, 50);
    g_assert_cmpfloat(delay_after("fresh = 2s\n", "", 0, 0.5), ==, 2);
}

static void test_range_without_throttle_is_no_busy_loop(void)
{
    g_assert_cmpfloat(delay_after("interval = 0\nfresh = 1-5|0900-1700|0\n", "", 0, 0), ==, 1);
}

static int64_t retry_seconds(const char *config, unsigned failures)
{
    g_autoptr(Caller) caller = caller_new(config, "");
    WatchFacts facts = {SPAN_ZERO, NULL, failures};
    Span period = watch_period(caller->lookup.route, (Crowd){1, 1});

    return span_floor_seconds(
        watch_delay(caller_settings(caller), period, &facts, after(0).wall, 0));
}

static void test_failures_back_off(void)
{
    const char *daily = "interval = 1s\nfresh = 1-7|0400\n";

    g_assert_cmpint(retry_seconds(daily, 1), ==, 5);
    g_assert_cmpint(retry_seconds(daily, 3), ==, 20);
    g_assert_cmpint(retry_seconds(daily, 1000), ==, 3600);
    g_assert_cmpint(retry_seconds("quota = 10 per day\nfresh = 1-7|0400\n", 1), ==, 8640);
    g_assert_cmpint(retry_seconds("interval = 1s\nfresh = 1-7|1205\n", 1000), ==, 300);
}

/* Two watches on ten calls a day: every 2.4 hours, one after the other. */
static void test_two_watches_share_a_day(void)
{
    g_autoptr(Caller) caller = caller_new("interval = 1s\nquota = 10 per day\n", "");
    Span period = watch_period(caller->lookup.route, (Crowd){2, 2});
    unsigned calls[2] = {0}, turn = 0;
    RotaPlace places[2] = {{.owner = &calls[0]}, {.owner = &calls[1]}};
    Rota rota = rota_new();
    MonoTime now = {0};

    rota.step.us = period.us / 2;
    rota_enter(&rota, &places[0], now);
    rota_enter(&rota, &places[1], now);
    for (; rota_next(&rota, &now) && now.us < span_days(1).us; turn++) {
        WatchFacts facts = {SPAN_ZERO, NULL, 0};
        Span delay = watch_delay(caller_settings(caller), period, &facts, after(0).wall, 0);

        g_assert_cmpint(now.us, ==, span_minutes(144).us * turn);
        g_assert_null(rota_due(&rota, (MonoTime){now.us - 1}));
        g_assert_true(rota_due(&rota, now) == &calls[turn % 2]);
        calls[turn % 2]++;
        rota_take(&rota, &places[turn % 2], now);
        rota_enter(&rota, &places[turn % 2], mono_add(now, delay));
    }
    g_assert_cmpuint(calls[0], ==, 5);
    g_assert_cmpuint(calls[1], ==, 5);
    rota_clear(&rota);
}

static void test_unused_turn_is_returned(void)
{
    RotaPlace first = {.owner = &first}, second = {.owner = &second};
    Rota rota = rota_new();
    MonoTime now = {0};

    rota.step = span_hours(1);
    rota_enter(&rota, &first, now);
    rota_enter(&rota, &second, now);
    rota_take(&rota, &first, now);
    g_assert_null(rota_due(&rota, now));
    rota_return(&rota);
    g_assert_true(rota_due(&rota, now) == &second);
    rota_clear(&rota);
}

static void test_readers_fields(void)
{
    g_autoptr(Caller) reader =
        caller_new("secret = X-Private\n",
                   "Accept: text/csv\nAuthorization: Bearer abcd\nCookie: a=b\nX-Api-Key: k\n"
                   "X-Private: p\nRange: bytes=0-1\nIf-None-Match: \"1\"\nCache-Control: no-store\n"
                   "Connection: x-hop\nX-Hop: 1\nWeir-Wait: 0\nContent-Type: a/b\nUser-Agent: me");
    g_auto(Fields) fields = watch_fields(reader->request, caller_settings(reader));

    assert_fields(&fields, "Accept: text/csv\nContent-Type: a/b\nUser-Agent: me");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/watch/crowd-shares-the-tightest-limit", test_crowd_shares_the_tightest_limit);
    g_test_add_func("/watch/steady-pace", test_steady_pace);
    g_test_add_func("/watch/origins-lifetime-is-honoured", test_origins_lifetime_is_honoured);
    g_test_add_func("/watch/jitter-follows-only-a-moment", test_jitter_follows_only_a_moment);
    g_test_add_func("/watch/range-without-throttle-is-no-busy-loop",
                    test_range_without_throttle_is_no_busy_loop);
    g_test_add_func("/watch/failures-back-off", test_failures_back_off);
    g_test_add_func("/watch/two-watches-share-a-day", test_two_watches_share_a_day);
    g_test_add_func("/watch/unused-turn-is-returned", test_unused_turn_is_returned);
    g_test_add_func("/watch/readers-fields", test_readers_fields);
    return g_test_run();
}
