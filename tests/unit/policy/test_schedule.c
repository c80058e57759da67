#include "../config/configs.h"

#include "policy/calendar.h"
#include "policy/demand.h"
#include "policy/schedule.h"

#include <math.h>

static WallTime at(const char *text)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, NULL);

    return (WallTime){span_seconds(g_date_time_to_unix(time)).us};
}

static const Settings *settings_of(const Config *config)
{
    return &route_of(config, "http://a.test/")->settings;
}

static WallTime stale_from(const char *settings, WallTime dated)
{
    g_autoptr(Config) config = config_from(settings);

    return schedule_stale_from(settings_of(config)->schedule, dated);
}

static void assert_stale_from(const char *settings, const char *dated, const char *expected)
{
    g_assert_cmpint(stale_from(settings, at(dated)).us, ==, at(expected).us);
}

static void test_vectors(void)
{
    g_autofree char *folder = g_path_get_dirname(__FILE__);
    g_autofree char *path = g_build_filename(folder, "week-vectors.tsv", NULL);
    g_autofree char *text = NULL;
    unsigned count = 0;

    g_assert_true(g_file_get_contents(path, &text, NULL, NULL));

    g_auto(GStrv) rows = g_strsplit(g_strchomp(text), "\n", -1);
    for (char **row = rows + 2; *row; row++, count++) {
        g_auto(GStrv) cells = g_strsplit(*row, "\t", -1);
        g_autofree char *settings = g_strdup_printf("fresh = %s\nzone = %s", cells[0], cells[1]);

        assert_stale_from(settings, cells[2], cells[3]);
    }
    g_assert_cmpuint(count, ==, 245);
}

/* The model knows one range, and nothing but what the zone's clock reads at each minute. */
typedef struct {
    GTimeZone *zone;
    unsigned days;
    int first, last;
} Model;

static int64_t clock_reading(const Model *model, int64_t minute)
{
    int interval = g_time_zone_find_interval(model->zone, G_TIME_TYPE_UNIVERSAL, minute * 60);

    return minute + g_time_zone_get_offset(model->zone, interval) / 60;
}

static int64_t model_of_day(const Model *model, int64_t day, int64_t dated, int64_t throttle)
{
    int64_t first = day * MINUTES_PER_DAY + model->first, last = first + model->last - model->first;
    int64_t start = -1, earliest = INT64_MAX, minute = first - 15 * 60;

    for (int64_t before = clock_reading(model, minute - 1); minute < last + 15 * 60; minute++) {
        int64_t reading = clock_reading(model, minute);
        bool skipped_some = reading > before + 1 && before < last && reading > first;

        if (start < 0 && (skipped_some || (reading >= first && reading <= last)))
            start = minute * 60;
        if (start >= 0 && (reading < first || reading >= last)) {
            if (minute * 60 >= dated)
                earliest = MIN(earliest, MIN(MAX(start, dated + throttle), minute * 60));
            start = -1;
        }
        before = reading;
    }
    return earliest;
}

static int64_t model_stale_from(const Model *model, int64_t dated, int64_t throttle)
{
    int64_t earliest = INT64_MAX;

    for (int64_t day = dated / 86400 - 3; day < dated / 86400 + 10; day++) {
        int64_t found = model->days >> ((day + 3) % 7 + 1) & 1
                            ? model_of_day(model, day, dated, throttle)
                            : INT64_MAX;

        earliest = MIN(earliest, found);
    }
    return earliest;
}

static void append_pattern(GString *text, const Model *model, int throttle)
{
    g_string_append(text, "\nfresh = ");
    for (int day = 1; day <= 7; day++)
        if (model->days >> day & 1)
            g_string_append_printf(text, "%d,", day);
    g_string_truncate(text, text->len - 1);
    g_string_append_printf(text, "|%d:%02d", model->first / 60, model->first % 60);
    if (model->last != model->first)
        g_string_append_printf(text, "-%02d%02d", model->last / 60 % 24, model->last % 60);
    g_string_append_printf(text, "|%d", throttle);
}

/* Half-hour changes, changes at midnight and a skipped day are among these. */
static void test_agrees_with_brute_force(void)
{
    static const char *const changes[][2] = {
        {"America/New_York", "2027-03-14T07:00:00Z"},
        {"America/New_York", "2027-11-07T06:00:00Z"},
        {"Europe/Berlin", "2027-03-28T01:00:00Z"},
        {"Europe/Berlin", "2027-10-31T01:00:00Z"},
        {"Australia/Lord_Howe", "2023-04-01T15:00:00Z"},
        {"Australia/Lord_Howe", "2023-09-30T15:30:00Z"},
        {"America/Sao_Paulo", "2018-02-18T02:00:00Z"},
        {"America/Sao_Paulo", "2018-11-04T03:00:00Z"},
        {"Pacific/Apia", "2011-12-30T10:00:00Z"},
        {"Asia/Kathmandu", "2027-06-01T00:00:00Z"},
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(20230503);

    for (int round = 0; round < (g_getenv("WEIR_LONG") ? 50000 : 600); round++) {
        const char *const *change = changes[(size_t)round % G_N_ELEMENTS(changes)];
        g_autoptr(GTimeZone) zone = zones_find(change[0], NULL);
        g_autoptr(GString) text = g_string_new("zone = ");
        int reach = g_rand_boolean(random) ? 2 * 3600 : 3 * 86400;
        int64_t dated = at(change[1]).us / G_USEC_PER_SEC + g_rand_int_range(random, -reach, reach);
        int64_t expected = INT64_MAX;

        dated -= g_rand_int_range(random, 0, 4) ? 0 : dated % 900;
        g_string_append(text, change[0]);
        for (int lines = g_rand_int_range(random, 1, 3); lines > 0; lines--) {
            Model model = {
                zone, (unsigned)g_rand_int_range(random, 1, 128) << 1,
                (g_rand_int_range(random, 88, g_rand_boolean(random) ? 112 : 184) % 96) * 15, 0};
            int throttle = g_rand_int_range(random, 0, 3) * g_rand_int_range(random, 1, 3000);

            model.last = model.first + 15 * g_rand_int_range(random, 0, round % 3 ? 8 : 96);
            append_pattern(text, &model, throttle);

            int64_t by_line = model_stale_from(&model, dated, throttle);
            expected = MIN(expected, by_line);
        }

        int64_t found = stale_from(text->str, (WallTime){span_seconds(dated).us}).us;
        if (found != span_seconds(expected).us)
            g_test_message("%s\nat @%" G_GINT64_FORMAT, text->str, dated);
        g_assert_cmpint(found, ==, span_seconds(expected).us);
    }
}

static void test_holidays(void)
{
    static const char settings[] = "fresh = 1-5|2200-0200|60\nholidays = 2027-12-24, 2027-12-27";

    assert_stale_from(settings, "2027-12-24T01:00:00Z", "2027-12-24T01:01:00Z");
    assert_stale_from(settings, "2027-12-24T03:00:00Z", "2027-12-28T22:00:00Z");
}

static void test_earliest_line_wins(void)
{
    static const char settings[] = "fresh = 1d\nfresh = fri-mon|0400\nfresh = 6h";

    assert_stale_from(settings, "2027-01-03T01:00:00Z", "2027-01-03T04:00:00Z");
    assert_stale_from(settings, "2027-01-05T01:00:00Z", "2027-01-05T07:00:00Z");
}

static void test_predates(void)
{
    g_autoptr(Config) config = config_from("fresh = 1-7|0400,0900-1000|60\nfresh = 1m");
    const Schedule *schedule = settings_of(config)->schedule;

    g_assert_true(schedule_predates(schedule, at("20270104T035959Z"), at("20270104T040000Z")));
    g_assert_false(schedule_predates(schedule, at("20270104T040000Z"), at("20270104T080000Z")));
    g_assert_false(schedule_predates(schedule, at("20270104T090100Z"), at("20270104T095900Z")));
    g_assert_true(schedule_predates(schedule, at("20270104T095900Z"), at("20270104T100100Z")));
}

static void test_faults_are_pointed_at(void)
{
    static const struct {
        const char *pattern;
        size_t fault;
        const char *message;
    } cases[] = {
        {"8|0400", 0, "\"8\" is not a day"},
        {"1-5|2500", 4, "\"2500\" is not a time of day"},
        {"1-5", 3, "expected \"|\" and times"},
        {"mon-fry|0400", 4, "\"fry\" is not a day"},
        {"1|0400,0960", 7, "\"0960\" is not a time of day"},
        {"1|2400", 2, "can only end a range"},
        {"1|0400-0400", 2, "ends when it starts"},
        {"1|4:00pm", 6, "24-hour clock"},
        {"1|0400|soon", 7, "\"soon\" is not a throttle"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        size_t fault = 0;

        g_assert_null(week_parse(cases[i].pattern, &fault, &error));
        g_assert_cmpuint(fault, ==, cases[i].fault);
        g_assert_nonnull(strstr(error->message, cases[i].message));
    }
}

static void test_times_are_limited(void)
{
    g_autoptr(GString) text = g_string_new("1|0000");
    size_t fault;

    for (int minute = 1; minute < WEEK_MAX_TIMES; minute++)
        g_string_append_printf(text, ",%02d%02d", minute / 60, minute % 60);
    week_free(week_parse(text->str, &fault, NULL));
    g_assert_null(week_parse(g_string_append(text, ",0000")->str, &fault, NULL));
}

/* A client that asks again the moment its copy is stale and the gate is open. */
static void test_demand_bounds_an_eager_client(void)
{
    static const struct {
        const char *settings;
        double week;
    } cases[] = {
        {"interval = 1s\nfresh = 1-5|0930-1600|60", 5 * 391},
        {"interval = 5m\nfresh = 1-5|0930-1600|60", 5 * 79},
        {"interval = 1s\nfresh = 1-7|0400,1200\nfresh = 6|2200-0200|1h", 14 + 5},
        {"interval = 1s\nfresh = 1h", 7 * 24},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Config) config = config_from(cases[i].settings);
        const Settings *settings = settings_of(config);
        WallTime now = at("2027-01-04T00:00:00Z"), end = wall_add(now, span_days(7));
        int calls = -1;

        for (; now.us <= end.us; calls++) {
            WallTime stale = schedule_stale_from(settings->schedule, (WallTime){now.us + 1});

            now.us = MAX(stale.us - stale.us % G_USEC_PER_SEC, now.us + settings->interval.us);
        }
        g_assert_cmpfloat(demand_of(settings).week, ==, cases[i].week);
        g_assert_cmpfloat(calls, ==, cases[i].week);
    }

    g_autoptr(Config) unbounded = config_from("interval = 0\nfresh = 1|0900-1000");
    g_assert_true(isinf(demand_of(settings_of(unbounded)).busiest_day));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/schedule/vectors", test_vectors);
    g_test_add_func("/schedule/brute-force", test_agrees_with_brute_force);
    g_test_add_func("/schedule/holidays", test_holidays);
    g_test_add_func("/schedule/earliest-line", test_earliest_line_wins);
    g_test_add_func("/schedule/predates", test_predates);
    g_test_add_func("/schedule/faults", test_faults_are_pointed_at);
    g_test_add_func("/schedule/times-limit", test_times_are_limited);
    g_test_add_func("/schedule/demand", test_demand_bounds_an_eager_client);
    return g_test_run();
}
