/* What the gates accept as proof that time has passed. */
#include "rig.h"

#define A "https://a.test/"
#define HOURLY "interval = 1h\n"
#define SYNCHRONISED span_millis(500)

static Rig *rig_after_a_send(const char *config, Span error)
{
    Rig *rig = rig_new(config);

    rig->now.error = error;
    rig_work(rig);
    rig_send(rig, A);
    return rig;
}

static void test_restart_waits_only_the_remainder_whatever_the_wall_clock_does(void)
{
    g_autoptr(Rig) rig = rig_after_a_send(HOURLY "clock = trusted", SYNCHRONISED);

    rig_kill(rig);
    rig_skip(rig, span_minutes(10));
    rig->now.wall = wall_add(rig->now.wall, span_days(2));
    rig_start(rig);
    assert_turn(rig, A, TURN_INTERVAL, 3003600);
}

static void test_request_in_flight_at_a_crash_is_lost_by_restart_or_deadline(void)
{
    static const int64_t cases[][2] = {{10, 3633630}, {100, 3563660}};

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Rig) rig = rig_new(HOURLY);

        rig_ask(rig, A);
        for (int crashes = 0; crashes < 2; crashes++) {
            rig_kill(rig);
            rig_skip(rig, span_seconds(crashes ? 0 : cases[i][0]));
            rig_start(rig);
            assert_turn(rig, A, TURN_INTERVAL, cases[i][1]);
        }
    }
}

static void test_reboot_gets_credit_when_the_clock_becomes_synchronised(void)
{
    g_autoptr(Rig) rig = rig_after_a_send(HOURLY, SYNCHRONISED);

    rig_kill(rig);
    rig_reboot(rig, span_minutes(30));
    rig->now.error = SPAN_FOREVER;
    rig_start(rig);
    assert_turn(rig, A, TURN_INTERVAL, 3603600);
    g_assert_true(rig_explains(rig, A, "`clock = trusted`"));
    rig->now.error = SYNCHRONISED;
    rig_work(rig);
    assert_turn(rig, A, TURN_INTERVAL, 1804600);
    g_assert_false(rig_explains(rig, A, "`clock = trusted`"));

    /* What was proven stays so. */
    rig_kill(rig);
    rig_reboot(rig, span_days(1));
    rig->now.error = SPAN_FOREVER;
    rig_start(rig);
    assert_turn(rig, A, TURN_INTERVAL, 1804600);
}

static void test_unsynchronised_stamp_counts_from_its_first_sighting(void)
{
    g_autoptr(Rig) rig = rig_after_a_send(HOURLY, SPAN_FOREVER);

    rig_skip(rig, span_minutes(10));
    rig_stop(rig);
    rig_reboot(rig, span_days(1));
    rig->now.error = SYNCHRONISED;
    rig_start(rig);
    assert_turn(rig, A, TURN_INTERVAL, 3003600);
    rig_kill(rig);
    rig_skip(rig, span_minutes(10));
    rig_start(rig);
    assert_turn(rig, A, TURN_INTERVAL, 2403600);
    rig_reload(rig, HOURLY "clock = trusted");
    assert_turn(rig, A, TURN_NOW, 0);
}

/* A machine that only ever loses power must still get there. */
static void test_turning_a_client_away_saves_the_time_proven(void)
{
    g_autoptr(Rig) rig = rig_after_a_send(HOURLY, SPAN_FOREVER);

    rig_skip(rig, span_minutes(40));
    rig_turn(rig, A);
    rig_work(rig);
    rig_kill(rig);
    rig_reboot(rig, SPAN_ZERO);
    rig_start(rig);
    assert_turn(rig, A, TURN_INTERVAL, 1203600);
}

static void test_suspend_counts_only_by_a_synchronised_clock(void)
{
    for (int synchronised = 0; synchronised < 2; synchronised++) {
        g_autoptr(Rig) rig = rig_after_a_send(HOURLY, synchronised ? SYNCHRONISED : SPAN_FOREVER);
        Call *call = rig_ask(rig, A);

        rig->now.slept = span_hours(8);
        rig->now.wall = wall_add(rig->now.wall, rig->now.slept);
        rig_wait(rig, span_seconds(30));
        g_assert_cmpint(call->gone, ==, synchronised);
    }
}

static void test_calendar_needs_proof_and_the_wall_clock_or_else_a_whole_period(void)
{
    g_autoptr(Rig) rig =
        rig_after_a_send("interval = 0\nquota = 1 per day at 12:00 UTC", SPAN_FOREVER);

    assert_turn(rig, A, TURN_QUOTA, 10860000);
    rig->now.wall = wall_add(rig->now.wall, span_days(2));
    rig_work(rig);
    assert_turn(rig, A, TURN_QUOTA, 10860000);
    rig->now.wall = wall_add(rig->now.wall, span_days(-4));
    rig_work(rig);
    assert_turn(rig, A, TURN_QUOTA, 90090000);
}

/* Merging may only put a send later, by no more than it says, and must lose none. */
static void test_merged_tallies(void)
{
    enum { SENDS = 20000, ALLOWANCE = 256 };
    g_autoptr(GArray) tallies = g_array_new(FALSE, FALSE, sizeof(Tally));
    Horizon horizon = {span_days(1), SPAN_ZERO};
    Span step = span_minutes(2);
    MonoTime first = {-span_days(10).us}, now = first;
    int64_t counted = 0;

    for (int i = 0; i < SENDS; i++) {
        now = mono_add(first, (Span){i * step.us});
        g_array_append_val(tallies, ((Tally){{.at = now}, .count = 1}));
        if (i % 500 == 499)
            tallies_compact(tallies, horizon, ALLOWANCE, now);
    }
    g_assert_cmpuint(tallies->len, <, 2 * ALLOWANCE);
    for (guint i = 0; i < tallies->len; i++) {
        const Tally *tally = &g_array_index(tallies, Tally, i);
        Span width = {MAX(horizon.longest.us / (ALLOWANCE / 2), (now.us - tally->end.at.us) / 8)};

        counted += tally->count;
        g_assert_cmpint(tally->end.at.us, ==, first.us + (counted - 1) * step.us);
        g_assert_cmpint((tally->count - 1) * step.us, <=, width.us);
    }
    g_assert_cmpint(counted, ==, SENDS);
    tallies_compact(tallies, horizon, ALLOWANCE, mono_add(now, span_days(33)));
    g_assert_cmpuint(tallies->len, ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/elapsed/restart-waits-only-the-remainder-whatever-the-wall-clock-does",
                    test_restart_waits_only_the_remainder_whatever_the_wall_clock_does);
    g_test_add_func("/elapsed/request-in-flight-at-a-crash-is-lost-by-restart-or-deadline",
                    test_request_in_flight_at_a_crash_is_lost_by_restart_or_deadline);
    g_test_add_func("/elapsed/reboot-gets-credit-when-the-clock-becomes-synchronised",
                    test_reboot_gets_credit_when_the_clock_becomes_synchronised);
    g_test_add_func("/elapsed/unsynchronised-stamp-counts-from-its-first-sighting",
                    test_unsynchronised_stamp_counts_from_its_first_sighting);
    g_test_add_func("/elapsed/turning-a-client-away-saves-the-time-proven",
                    test_turning_a_client_away_saves_the_time_proven);
    g_test_add_func("/elapsed/suspend-counts-only-by-a-synchronised-clock",
                    test_suspend_counts_only_by_a_synchronised_clock);
    g_test_add_func("/elapsed/calendar-needs-proof-and-the-wall-clock-or-else-a-whole-period",
                    test_calendar_needs_proof_and_the_wall_clock_or_else_a_whole_period);
    g_test_add_func("/elapsed/merged-tallies", test_merged_tallies);
    return g_test_run();
}
