/* weir is-stale: asks a week pattern about a copy of a given date. */
#include "base/error.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "policy/calendar.h"
#include "policy/schedule.h"
#include "sys/clock.h"
#include "sys/zones.h"

#include <stdio.h>

/* As in test(1), 0 is "yes". */
enum { EXIT_STALE = 0, EXIT_FRESH = 1 };

static Week *parse_pattern(const char *text, GError **error)
{
    g_autoptr(GError) cause = NULL;
    size_t fault = 0;
    Week *week = week_parse(text, &fault, &cause);

    if (!week)
        error_set(error, ERROR_INVALID, "%s\n  %s\n  %*s", cause->message, text,
                  (int)g_utf8_strlen(text, (gssize)fault) + 1, "^");
    return week;
}

static int judge(Week *week, GTimeZone *zone, WallTime cached, WallTime now)
{
    g_autoptr(GPtrArray) weeks = g_ptr_array_new();

    g_ptr_array_add(weeks, week);

    WallTime from = schedule_stale_from(&(Schedule){weeks, SPAN_FOREVER, zone, NULL}, cached);
    g_autofree char *when = calendar_format_time(zone, from);
    if (now.us >= from.us) {
        printf("stale since %s (%s ago)\n", when, units_format_span(wall_since(now, from)).text);
        return EXIT_STALE;
    }
    printf("fresh until %s (in %s)\n", when, units_format_span(wall_since(from, now)).text);
    return EXIT_FRESH;
}

int command_is_stale(int argc, char **argv)
{
    g_autofree char *now_text = NULL;
    g_autofree char *zone_name = NULL;
    const GOptionEntry own[] = {
        {"now", 0, 0, G_OPTION_ARG_FILENAME, &now_text, "Judge at this time, not the present",
         "TIME"},
        {"zone", 0, 0, G_OPTION_ARG_FILENAME, &zone_name,
         "The pattern's time zone, if not the machine's", "ZONE"},
        G_OPTION_ENTRY_NULL,
    };
    g_auto(Options) options = {0};
    g_autoptr(GError) error = NULL;
    WallTime cached, now = clock_wall();

    if (!options_parse(&options, own, &argc, &argv))
        return EXIT_USAGE;
    if (argc != 3)
        return command_misused("expected a pattern, in quotes, and the time of the copy");

    g_autoptr(Week) week = parse_pattern(argv[1], &error);
    if (!week)
        return command_fail(EXIT_USAGE, error);

    g_autoptr(GTimeZone) zone = zone_name ? zones_find(zone_name, &error) : zones_local();
    if (!zone || !calendar_parse_time(zone, argv[2], &cached, &error) ||
        (now_text && !calendar_parse_time(zone, now_text, &now, &error)))
        return command_fail(EXIT_USAGE, error);
    return judge(week, zone, cached, now);
}
