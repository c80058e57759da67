#include "fuzz.h"
#include "policy/schedule.h"

/* The hours before a clock change, in a zone that has one. */
static void check_schedule(Week *week)
{
    const WallTime dated = {span_seconds(1804989600).us};
    g_autoptr(GTimeZone) zone = g_time_zone_new_identifier("America/New_York");
    g_autoptr(GPtrArray) weeks = g_ptr_array_new();

    g_ptr_array_add(weeks, week);
    WallTime stale = schedule_stale_from(&(Schedule){weeks, SPAN_FOREVER, zone, NULL}, dated);
    g_assert_cmpint(stale.us, >=, dated.us);
    g_assert_cmpint(wall_since(stale, dated).us, <=, span_days(9).us);
}

static void fuzz(Text input)
{
    size_t fault = 0;
    g_autoptr(Week) week = week_parse(input.data, &fault, NULL);

    if (!week) {
        g_assert_cmpuint(fault, <=, input.size);
        return;
    }
    g_autofree char *text = week_format(week);
    g_autoptr(Week) again = week_parse(text, &fault, NULL);
    g_assert_nonnull(again);
    g_autofree char *same = week_format(again);
    g_assert_cmpstr(same, ==, text);
    check_schedule(week);
}
