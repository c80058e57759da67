/* Limits and queues. Holds and time have files of their own, and tests/sim tries them all at once.
 */
#include "rig.h"

#define A "https://a.test/"
#define API "[api a]\nurl = https://a.test\n"

/* A fixed timer would send again at 5:00, under five minutes by the origin's count. */
static void test_interval_runs_from_the_answer(void)
{
    g_autoptr(Rig) rig = rig_new("");
    Call *first = rig_ask(rig, A "1"), *second = rig_ask(rig, A "2");

    rig_wait(rig, span_seconds(11));
    rig_answer(rig, first, 200, "");

    MonoTime answered = rig->now.mono;
    rig_wait(rig, span_minutes(6));
    g_assert_true(second->gone);
    g_assert_cmpint(mono_since(second->gone_at, answered).us, ==, 300300000);
}

static void test_nothing_goes_before_it_is_recorded(void)
{
    g_autoptr(Rig) rig = rig_new("");
    Call *call = rig_enqueue(rig, A, "", false);
    g_auto(Batch) batch = {0};

    rig_take_events(rig);
    g_assert_true(gates_take_batch(rig->gates, &batch));
    rig_take_events(rig);
    g_assert_false(call->gone);
    rig_exchange(rig, &batch);
    rig_take_events(rig);
    g_assert_true(call->gone);
}

static void test_slow_disk_makes_no_request_late(void)
{
    g_autoptr(Rig) rig = rig_new("interval = 1s");
    MonoTime answered = rig->now.mono;

    rig->commit_time = span_millis(60);
    for (int i = 0; i < 3; i++) {
        Call *call = rig_ask(rig, A);

        while (!call->gone)
            rig_wait(rig, span_millis(1));
        if (i > 0)
            g_assert_cmpint(mono_since(call->gone_at, answered).us, ==, 1001000);
        answered = rig->now.mono;
        rig_answer(rig, call, 200, "");
    }
}

static void test_unmetered_gate_writes_nothing_and_never_wakes(void)
{
    g_autoptr(Rig) rig = rig_new("interval = 0");
    Call *call = rig_enqueue(rig, A, "", false);

    rig_take_events(rig);
    g_assert_true(call->gone);
    gates_end(rig->gates, &call->pass, ENDING_ANSWERED);
    g_assert_true(mono_is_never(gates_next_due(rig->gates)));
}

static void test_shut_gate_with_no_queue_never_wakes(void)
{
    g_autoptr(Rig) rig = rig_new("");

    rig_send(rig, A);
    rig_cancel(rig, rig_ask(rig, A));
    g_assert_true(mono_is_never(gates_next_due(rig->gates)));
}

static void test_which_hosts_share_a_gate(void)
{
    g_autoptr(Rig) rig = rig_new("[api x]\nurl = https://x.test:8443\nurl = https://y.test");

    rig_send(rig, A);
    assert_turn(rig, "http://A.test.:81/", TURN_INTERVAL, 300300);
    assert_turn(rig, "https://b.test/", TURN_NOW, 0);
    rig_send(rig, "http://y.test/");
    assert_turn(rig, "https://x.test:8443/", TURN_INTERVAL, 300300);
    assert_turn(rig, "https://x.test/", TURN_NOW, 0);
}

static void test_lost_request_ends_a_timeout_later(void)
{
    g_autoptr(Rig) rig = rig_new("interval = 1s\ntimeout = 10s");
    Call *lost = rig_ask(rig, A), *next = rig_ask(rig, A);

    rig_end(rig, lost, ENDING_LOST);
    g_assert_cmpint(next->delays, ==, 1);
    g_assert_cmpint(gates_forecast_pass(rig->gates, &next->pass).wait.us, ==, 11011000);
}

static void test_rolling_quota(void)
{
    g_autoptr(Rig) rig = rig_new("interval = 0\nquota = 3 per 1m");

    for (int i = 0; i < 3; i++) {
        rig_send(rig, A);
        rig_wait(rig, span_seconds(10));
    }
    assert_turn(rig, A, TURN_QUOTA, 30060);
    g_assert_true(rig_explains(rig, A, "has used up `quota = 3 per 1m`"));
    rig_ask(rig, A);
    assert_turn(rig, A, TURN_QUOTA, 40060);
    rig_ask(rig, A);
    rig_ask(rig, A);
    assert_turn(rig, A, TURN_QUOTA, 90120);
}

/* Spends the quota at `spent`, and checks that it comes back within two minutes of `reset`. */
static void assert_resets(const char *quota, const char *spent, const char *headers,
                          const char *reset)
{
    g_autofree char *config = g_strconcat("interval = 0\nquota = 1 per ", quota, NULL);
    g_autoptr(Rig) rig = rig_new(config);

    rig->now.wall = utc(spent);
    rig_work(rig);
    rig_answer(rig, rig_ask(rig, A), 200, headers);

    Span late = wall_since(wall_add(rig->now.wall, rig_turn(rig, A).wait), utc(reset));
    g_assert_cmpint(late.us, >=, span_minutes(1).us);
    g_assert_cmpint(late.us, <=, span_minutes(2).us);
}

static void test_calendar_quota(void)
{
    const char *noon = "day at 12:00 Europe/Berlin", *blurred = "day at 02:30 Europe/Berlin";

    assert_resets(noon, "2027-03-27T11:05:00Z", "", "2027-03-28T10:00:00Z");
    assert_resets(noon, "2027-10-30T10:05:00Z", "", "2027-10-31T11:00:00Z");
    assert_resets(noon, "2027-06-01T09:58:00Z", "", "2027-06-01T10:00:00Z");
    assert_resets("month at 00:00 UTC", "2027-02-28T12:00:00Z", "", "2027-03-01T00:00:00Z");

    /* So near the reset that the origin may have counted it after. */
    assert_resets(noon, "2027-06-01T09:59:30Z", "", "2027-06-02T10:00:00Z");

    /* A time that is skipped or repeated is taken at its latest, and is not trusted in between. */
    assert_resets(blurred, "2027-03-27T12:00:00Z", "", "2027-03-28T01:30:00Z");
    assert_resets(blurred, "2027-10-30T12:00:00Z", "", "2027-10-31T01:30:00Z");
    assert_resets(blurred, "2027-10-31T01:00:00Z", "", "2027-11-01T01:30:00Z");

    /* Our clock is three hours fast. */
    assert_resets("day at 00:00 UTC", "2027-06-01T23:00:00Z", "Date: Tue, 01 Jun 2027 20:00:00 GMT",
                  "2027-06-02T03:00:00Z");
}

static void test_concurrency(void)
{
    g_autoptr(Rig) rig = rig_new("interval = 0\nconcurrency = 2");
    Call *first = rig_ask(rig, A), *second = rig_ask(rig, A), *third = rig_ask(rig, A);

    g_assert_true(second->gone && !third->gone);
    assert_turn(rig, A, TURN_BUSY, 0);
    rig_end(rig, first, ENDING_LOST);
    g_assert_true(third->gone);
}

static void test_rule_limit_stacks_and_blocks_no_other(void)
{
    g_autoptr(Rig) rig =
        rig_new(API "interval = 1s\n[rule slow]\napi = a\nmatch = /slow\ninterval = 1h");

    rig_send(rig, A "slow");

    Call *slow = rig_ask(rig, A "slow");
    assert_turn(rig, A "quick", TURN_INTERVAL, 1001);

    Call *quick = rig_ask(rig, A "quick");
    rig_wait(rig, span_seconds(2));
    g_assert_true(quick->gone && !slow->gone);
    g_assert_true(rig_explains(rig, A "slow", "`interval = 1h` of rule slow"));
}

static void test_per_url(void)
{
    g_autoptr(Rig) rig =
        rig_new(API "interval = 0\n[rule r]\napi = a\nmatch = /*\ninterval = 2h per url");
    Call *first = rig_ask(rig, A "x"), *again = rig_ask(rig, A "x"), *other = rig_ask(rig, A "y");

    g_assert_true(other->gone && !again->gone);
    rig_answer(rig, first, 200, "");
    rig_stop(rig);
    rig_start(rig);
    assert_turn(rig, A "x", TURN_INTERVAL, 7207200);
    assert_turn(rig, A "z", TURN_NOW, 0);
}

static void test_uncounted_rule_is_free_of_limits_but_not_of_holds(void)
{
    g_autoptr(Rig) rig = rig_new(API "[rule login]\napi = a\nmatch = /login\ncounted = no");

    rig_send(rig, A "login");
    rig_send(rig, A);
    rig_answer(rig, rig_ask(rig, A "login"), 429, "Retry-After: 10");
    assert_turn(rig, A "login", TURN_HELD, 10010);
}

static void test_clients_go_before_watches_and_then_by_age(void)
{
    g_autoptr(Rig) rig = rig_new("interval = 0\nconcurrency = 1");
    Call *going = rig_ask(rig, A), *watch = rig_enqueue(rig, A, "", true);
    Call *promoted = rig_enqueue(rig, A, "", true), *client = rig_ask(rig, A);
    Call *order[] = {going, promoted, client, watch};

    gates_promote(rig->gates, &promoted->pass);
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++)
        rig_answer(rig, order[i], 200, "");
}

static void test_cancelled_claim_costs_nothing(void)
{
    g_autoptr(Rig) rig = rig_new("interval = 1s");

    rig_send(rig, A);

    Call *call = rig_ask(rig, A);
    rig_wait(rig, span_millis(991));
    g_assert_cmpint(call->pass.state, ==, PASS_CONFIRMED);
    rig_cancel(rig, call);
    rig_stop(rig);
    rig_start(rig);
    assert_turn(rig, A, TURN_INTERVAL, 10);
}

static void test_reload_keeps_history_and_queue(void)
{
    g_autoptr(Rig) rig = rig_new("interval = 1s");

    for (int i = 0; i < 2; i++) {
        rig_send(rig, A);
        rig_wait(rig, span_seconds(10));
    }
    rig_reload(rig, API "interval = 0\nquota = 2 per 1h");
    assert_turn(rig, A, TURN_QUOTA, 3583600);

    Call *call = rig_ask(rig, A);
    rig_reload(rig, "[api renamed]\nurl = https://a.test\ninterval = 0\nquota = 3 per 1h");
    g_assert_true(call->gone);
}

static void test_send_whose_rule_is_gone_counts_against_every_rule(void)
{
    g_autoptr(Rig) rig = rig_new(API "interval = 1s\n[rule r]\napi = a\nmatch = /old");

    rig_send(rig, A "old");
    rig_reload(rig, API "interval = 1s\n[rule r]\napi = a\nmatch = /new\ninterval = 1h");
    assert_turn(rig, A "new", TURN_INTERVAL, 3603600);
}

static void test_long_queue(void)
{
    g_autoptr(Rig) rig = rig_new("interval = 1s");
    Call *last = NULL;

    for (int i = 0; i < 10000; i++)
        last = rig_enqueue(rig, A, "", false);
    rig_work(rig);
    g_assert_cmpint(gates_forecast_pass(rig->gates, &last->pass).wait.us, ==,
                    9999 * INT64_C(1001000));
    assert_turn(rig, A, TURN_INTERVAL, 10000 * 1001);
}

static void test_hosts_are_bounded(void)
{
    g_autoptr(Rig) rig = rig_new("");

    for (int i = 0; i < GATES_HOSTS_MAX; i++) {
        g_autofree char *url = g_strdup_printf("https://h%d.test/", i);

        rig_enqueue(rig, url, "", false);
    }
    rig_work(rig);
    for (guint i = 0; i < rig->calls->len; i++)
        gates_end(rig->gates, rig->calls->pdata[i], ENDING_ANSWERED);
    assert_turn(rig, A, TURN_UNRECORDED, 1000);
    g_assert_true(rig_explains(rig, A, "too many gates"));
    assert_turn(rig, "https://h0.test/", TURN_INTERVAL, 300300);
    rig_skip(rig, span_minutes(6));
    assert_turn(rig, A, TURN_NOW, 0);
}

static void test_report(void)
{
    g_autoptr(Rig) rig = rig_new("interval = 1s\n" API "quota = 5 per 1h");

    rig_send(rig, "https://idle.test/");
    rig_send(rig, A);
    rig_wait(rig, span_seconds(2));
    rig_ask(rig, A);
    rig_ask(rig, A);
    rig_answer(rig, rig_ask(rig, "https://held.test/"), 429, "");

    g_autoptr(GPtrArray) reports = gates_report(rig->gates);
    g_assert_cmpuint(reports->len, ==, 2);

    const GateReport *api = reports->pdata[0], *host = reports->pdata[1];
    g_assert_cmpstr(api->name, ==, "a");
    g_assert_true(api->is_api && api->queued == 1 && api->in_flight == 1);
    g_assert_cmpint(g_array_index(api->quotas, QuotaReport, 0).used, ==, 2);
    g_assert_cmpint(g_array_index(api->quotas, QuotaReport, 0).next_return.us, ==, 3601600000);
    g_assert_cmpstr(host->name, ==, "held.test");
    g_assert_cmpstr(g_array_index(host->holds, HoldReport, 0).cause, ==, "refusal");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/gates/interval-runs-from-the-answer", test_interval_runs_from_the_answer);
    g_test_add_func("/gates/nothing-goes-before-it-is-recorded",
                    test_nothing_goes_before_it_is_recorded);
    g_test_add_func("/gates/unmetered-gate-writes-nothing-and-never-wakes",
                    test_unmetered_gate_writes_nothing_and_never_wakes);
    g_test_add_func("/gates/shut-gate-with-no-queue-never-wakes",
                    test_shut_gate_with_no_queue_never_wakes);
    g_test_add_func("/gates/which-hosts-share-a-gate", test_which_hosts_share_a_gate);
    g_test_add_func("/gates/lost-request-ends-a-timeout-later",
                    test_lost_request_ends_a_timeout_later);
    g_test_add_func("/gates/rolling-quota", test_rolling_quota);
    g_test_add_func("/gates/calendar-quota", test_calendar_quota);
    g_test_add_func("/gates/concurrency", test_concurrency);
    g_test_add_func("/gates/rule-limit-stacks-and-blocks-no-other",
                    test_rule_limit_stacks_and_blocks_no_other);
    g_test_add_func("/gates/per-url", test_per_url);
    g_test_add_func("/gates/uncounted-rule-is-free-of-limits-but-not-of-holds",
                    test_uncounted_rule_is_free_of_limits_but_not_of_holds);
    g_test_add_func("/gates/clients-go-before-watches-and-then-by-age",
                    test_clients_go_before_watches_and_then_by_age);
    g_test_add_func("/gates/cancelled-claim-costs-nothing", test_cancelled_claim_costs_nothing);
    g_test_add_func("/gates/reload-keeps-history-and-queue", test_reload_keeps_history_and_queue);
    g_test_add_func("/gates/send-whose-rule-is-gone-counts-against-every-rule",
                    test_send_whose_rule_is_gone_counts_against_every_rule);
    g_test_add_func("/gates/long-queue", test_long_queue);
    g_test_add_func("/gates/hosts-are-bounded", test_hosts_are_bounded);
    g_test_add_func("/gates/report", test_report);
    g_test_add_func("/gates/slow-disk-makes-no-request-late", test_slow_disk_makes_no_request_late);
    return g_test_run();
}
