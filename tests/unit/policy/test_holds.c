#include "rig.h"

#include "policy/gate/name.h"
#include "policy/gate/rebuke.h"

#define A "https://a.test/"
#define DATE "Date: Wed, 10 Mar 2027 09:00:00 GMT\n" /* 1804669200 */

typedef struct {
    const char *headers;
    int64_t milliseconds;
} Case;

/* Our own clock is days out, which must not matter. */
static void assert_cases(Span (*read)(const Fields *, WallTime), const Case *cases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        g_autofree char *headers = g_strconcat(DATE, cases[i].headers, NULL);
        g_auto(Fields) fields = fields_from(headers);

        g_test_message("%s", cases[i].headers);
        g_assert_cmpint(read(&fields, utc("2027-03-13T00:00:00Z")).us / 1000, ==,
                        cases[i].milliseconds);
    }
}

static void test_retry_after(void)
{
    static const Case cases[] = {
        {"Retry-After: 120", 120000},
        {"Retry-After: 1.5", 1500},
        {"Retry-After: 86400", 86400000},
        {"Retry-After: 2764801", 2764800000},
        {"Retry-After: Wed, 10 Mar 2027 15:00:00 GMT", 21600000},
        {"Retry-After: 1804669260", 60000},
        {"Retry-After: 5\nRetry-After: 50", 50000},
        {"Retry-After: Wed, 10 Mar 2027 08:00:00 GMT", 0},
        {"Retry-After: -5", 0},
        {"Retry-After: 0", 0},
        {"Retry-After: 9999999999", 0},
        {"Retry-After: 99999999999999999999999999", 0},
        {"Retry-After: 1.2.3", 0},
        {"Retry-After: soon", 0},
        {"Retry-After:", 0},
    };

    assert_cases(rebuke_retry_after, cases, G_N_ELEMENTS(cases));
}

static void test_rate_limit_headers(void)
{
    static const Case cases[] = {
        {"X-RateLimit-Remaining: 0\nX-RateLimit-Reset: 30", 30000},
        {"x-ratelimit-remaining: 0\nx-ratelimit-reset: 1804672800", 3600000},
        {"X-Rate-Limit-Remaining: 0.0\nX-Rate-Limit-Reset: 1804669202500", 2500},
        {"X-RateLimit-Remaining: -1\nX-RateLimit-Reset: 2027-03-10T10:01:00+01:00", 60000},
        {"X-RateLimit-Remaining: 0\nX-RateLimit-Reset: 1804672800\nX-RateLimit-Reset-After: 2",
         2000},
        {"X-RateLimit-Remaining-Requests: 0\nX-RateLimit-Reset-Requests: 6m0s", 360000},
        {"RateLimit-Remaining: 0\nRateLimit-Reset: 7", 7000},
        {"RateLimit: \"perday\";r=0;t=43200", 43200000},
        {"RateLimit: \"day\";r=5;t=43200, \"hour\";t=60;r=0", 60000},
        {"RateLimit: limit=100, remaining=0, reset=9", 9000},
        {"RateLimit: \"perday\";r=15211;t=43200", 0},
        {"RateLimit: ;;,r=0", 0},
        {"X-RateLimit-Remaining: 1\nX-RateLimit-Reset: 30", 0},
        {"X-RateLimit-Remaining: none\nX-RateLimit-Reset: 30", 0},
        {"X-RateLimit-Remaining: 0", 0},
    };

    assert_cases(rebuke_exhausted, cases, G_N_ELEMENTS(cases));
}

static void refuse_and_outwait(Rig *rig, int64_t minutes)
{
    g_assert_true(rig_answer(rig, rig_ask(rig, A), 429, "Retry-After: soon"));
    assert_turn(rig, A, TURN_HELD, minutes * 60060);
    rig_skip(rig, span_minutes(minutes + 1));
}

static void test_backoff_doubles_across_restarts_until_a_success(void)
{
    static const int64_t minutes[] = {1, 2, 4, 8, 16, 32, 60, 60};
    g_autoptr(Rig) rig = rig_new("interval = 0");

    for (size_t i = 0; i < G_N_ELEMENTS(minutes); i++) {
        refuse_and_outwait(rig, minutes[i]);
        rig_kill(rig);
        rig_start(rig);
    }
    rig_send(rig, A);
    refuse_and_outwait(rig, 1);
}

static void test_refusals_in_flight_together_are_one_strike(void)
{
    g_autoptr(Rig) rig = rig_new("interval = 0");
    Call *calls[] = {rig_ask(rig, A), rig_ask(rig, A), rig_ask(rig, A)};

    rig_answer(rig, calls[0], 429, "");
    rig_answer(rig, calls[1], 429, "");
    rig_answer(rig, calls[2], 200, "");
    assert_turn(rig, A, TURN_HELD, 60060);
}

static void test_503_holds_only_with_retry_after(void)
{
    g_autoptr(Rig) rig = rig_new("interval = 0");

    g_assert_false(rig_answer(rig, rig_ask(rig, A), 503, ""));
    g_assert_true(rig_answer(rig, rig_ask(rig, A), 503, "Retry-After: 5"));
    assert_turn(rig, A, TURN_HELD, 5005);
    assert_turn(rig, "https://b.test/", TURN_NOW, 0);
}

static void test_hold_stops_a_request_that_is_already_recorded(void)
{
    g_autoptr(Rig) rig = rig_new("interval = 0\nquota = 9 per 1h");
    Call *first = rig_ask(rig, A), *second = rig_enqueue(rig, A, "", false);
    g_auto(Fields) fields = {0};
    g_auto(Batch) batch = {0};

    rig_take_events(rig);
    gates_take_batch(rig->gates, &batch);
    gates_observe(rig->gates, &first->pass, 200, &fields, REBUKE_HALT);
    rig_exchange(rig, &batch);
    g_assert_false(gates_page_recorded(rig->gates, gates_last_page(rig->gates, true)));
    rig_work(rig);
    g_assert_true(gates_page_recorded(rig->gates, gates_last_page(rig->gates, true)));
    g_assert_true(!second->gone && second->delays > 0);
    g_assert_cmpint(gates_forecast_pass(rig->gates, &second->pass).kind, ==, TURN_HALTED);
    gates_release(rig->gates, &first->request->url.origin);
    rig_work(rig);
    g_assert_true(second->gone);
}

static Call *exhaust(Rig *rig, int key)
{
    g_autofree char *header = g_strdup_printf("Authorization: key%d", key);
    g_auto(Fields) fields = fields_from("RateLimit: \"hour\";r=0;t=100");
    Call *call = rig_enqueue(rig, A, header, false);

    rig_take_events(rig);
    if (call->gone) {
        g_assert_false(gates_observe(rig->gates, &call->pass, 200, &fields, REBUKE_NONE));
        gates_end(rig->gates, &call->pass, ENDING_ANSWERED);
    }
    return call;
}

static void test_exhausted_credential_holds_no_other(void)
{
    g_autoptr(Rig) rig = rig_new("interval = 0");

    exhaust(rig, 1);
    rig_stop(rig);
    rig_start(rig);

    Call *same = exhaust(rig, 1);
    g_assert_true(exhaust(rig, 2)->gone);
    rig_wait(rig, span_seconds(100));
    g_assert_false(same->gone);
    rig_wait(rig, span_millis(100));
    g_assert_true(same->gone);
}

static void test_too_many_exhausted_credentials_hold_the_gate(void)
{
    g_autoptr(Rig) rig = rig_new("interval = 0");

    for (int key = 0; key < HOLDS_PER_HOST_MAX; key++)
        exhaust(rig, key);
    assert_turn(rig, A, TURN_NOW, 0);
    exhaust(rig, HOLDS_PER_HOST_MAX);
    assert_turn(rig, A, TURN_HELD, 100100);
}

static void test_unsent_request_returns_its_slot_and_pauses_its_port(void)
{
    static const int64_t pauses[] = {250, 500, 1001, 2002, 4004, 8008, 8008};
    g_autoptr(Rig) rig = rig_new("");

    for (size_t i = 0; i < G_N_ELEMENTS(pauses); i++) {
        rig_end(rig, rig_ask(rig, A), ENDING_UNSENT);
        assert_turn(rig, A, TURN_PAUSED, pauses[i]);
        assert_turn(rig, "https://a.test:444/", TURN_NOW, 0);
        rig_wait(rig, span_seconds(9));
    }
    rig_send(rig, A);
    rig_skip(rig, span_hours(1));
    rig_end(rig, rig_ask(rig, A), ENDING_UNSENT);
    assert_turn(rig, A, TURN_PAUSED, 250);
}

static void test_release_lifts_holds_on_every_host_and_port_but_no_interval(void)
{
    g_autoptr(Rig) rig =
        rig_new("interval = 1s\n[api a]\nurl = https://a.test\nurl = https://b.test");
    GateName name;

    rig_answer(rig, rig_ask(rig, "http://b.test:81/"), 429, "Retry-After: 3600");
    rig_answer(rig, rig_ask(rig, "https://c.test/"), 429, "Retry-After: 3600");
    g_assert_true(gate_name_parse(rig->config->rulebook, "a", &name, NULL));
    gates_hold(rig->gates, &name.origin, SPAN_FOREVER);
    rig_stop(rig);
    rig_start(rig);
    g_assert_true(rig_explains(rig, A, "held by `weir hold`; `weir release a` lifts"));
    gates_release(rig->gates, &name.origin);
    rig_stop(rig);
    rig_start(rig);
    assert_turn(rig, A, TURN_INTERVAL, 1001);
    assert_turn(rig, "https://c.test/", TURN_HELD, 3603600);
    gates_release(rig->gates, NULL);
    assert_turn(rig, "https://c.test/", TURN_INTERVAL, 1001);
}

static void test_gate_names(void)
{
    static const char *const names[][2] = {
        {"stocks", "stocks"},    {"A.test", "stocks"},       {"http://a.test/x", "stocks"},
        {"b.test:81", "b.test"}, {"localhost", "localhost"}, {"http://intranet", "intranet"},
        {"stokcs", NULL},        {"a b.test", NULL},         {"", NULL},
    };
    g_autoptr(Config) config = config_from("[api stocks]\nurl = https://a.test");

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        GateName name;
        bool parsed = gate_name_parse(config->rulebook, names[i][0], &name, NULL);

        g_assert_cmpstr(parsed ? gate_name_text(&name) : NULL, ==, names[i][1]);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/holds/retry-after", test_retry_after);
    g_test_add_func("/holds/rate-limit-headers", test_rate_limit_headers);
    g_test_add_func("/holds/backoff-doubles-across-restarts-until-a-success",
                    test_backoff_doubles_across_restarts_until_a_success);
    g_test_add_func("/holds/refusals-in-flight-together-are-one-strike",
                    test_refusals_in_flight_together_are_one_strike);
    g_test_add_func("/holds/503-holds-only-with-retry-after", test_503_holds_only_with_retry_after);
    g_test_add_func("/holds/hold-stops-a-request-that-is-already-recorded",
                    test_hold_stops_a_request_that_is_already_recorded);
    g_test_add_func("/holds/exhausted-credential-holds-no-other",
                    test_exhausted_credential_holds_no_other);
    g_test_add_func("/holds/too-many-exhausted-credentials-hold-the-gate",
                    test_too_many_exhausted_credentials_hold_the_gate);
    g_test_add_func("/holds/unsent-request-returns-its-slot-and-pauses-its-port",
                    test_unsent_request_returns_its_slot_and_pauses_its_port);
    g_test_add_func("/holds/release-lifts-holds-on-every-host-and-port-but-no-interval",
                    test_release_lifts_holds_on_every_host_and_port_but_no_interval);
    g_test_add_func("/holds/gate-names", test_gate_names);
    return g_test_run();
}
