#include "config/summary.h"

#include "base/units.h"
#include "config/routes.h"
#include "config/statement.h"
#include "policy/calendar.h"
#include "policy/demand.h"
#include "policy/schedule.h"

#include <math.h>

enum { CELL_MINUTES = 30, LABEL_HOURS = 3, VALUE_WIDTH = 32 };

static void add_chart(GString *out, const Schedule *schedule)
{
    static const char marks[] = {
        [ACTIVITY_NONE] = '.', [ACTIVITY_MOMENT] = '|', [ACTIVITY_RANGE] = '#'};

    g_string_append(out, "      ");
    for (int hour = 0; hour < 24; hour += LABEL_HOURS)
        g_string_append_printf(out, "%-*d", LABEL_HOURS * 60 / CELL_MINUTES, hour);
    g_string_append_printf(out, "%s\n", g_time_zone_get_identifier(schedule->zone));
    for (int weekday = 1; weekday <= 7; weekday++) {
        g_string_append_printf(out, "  %.3s ", week_day_name(weekday));
        for (int minute = 0; minute < MINUTES_PER_DAY; minute += CELL_MINUTES)
            g_string_append_c(out,
                              marks[schedule_activity(schedule, weekday, minute, CELL_MINUTES)]);
        g_string_append_c(out, '\n');
    }
}

static void add_room(GString *out, Demand demand, const GPtrArray *quotas)
{
    for (unsigned i = 0; i < quotas->len; i++) {
        const Quota *quota = quotas->pdata[i];
        int64_t room = (int64_t)demand_room(demand, quota);

        g_string_append_printf(out, "  The quota of %s ", quota->text);
        if (room == 0)
            g_string_append(out, "can be used up by one URL.\n");
        else
            g_string_append_printf(out, "has room for %" G_GINT64_FORMAT " such URL%s.\n", room,
                                   room == 1 ? "" : "s");
    }
}

static void add_forecast(GString *out, const Route *route, const char *subject)
{
    const Settings *settings = &route->settings;
    Demand demand = demand_of(settings);

    if (settings->fresh == FRESH_SCHEDULED && settings->schedule->weeks->len > 0)
        add_chart(out, settings->schedule);
    if (isinf(demand.busiest_day))
        g_string_append_printf(out, "  %s can cost a call each time it is asked for.\n", subject);
    else
        g_string_append_printf(out, "  %s costs at most %.0f call%s a day%s.\n", subject,
                               demand.busiest_day, demand.busiest_day == 1 ? "" : "s",
                               settings->recheck_every.us || settings->poll_while->len
                                   ? ", besides rechecks and polls"
                                   : "");
    if (settings->counted)
        add_room(out, demand, route->api->limits.quotas);
    if (route->rule)
        add_room(out, demand, route->rule->limits.quotas);
}

/* The lines of `setter` for one setting; with their places, if `placed`. */
static void add_setting(GString *out, const Section *setter, const Setting *setting,
                        const Route *route, bool placed)
{
    for (unsigned i = 0; setter && i < setter->statements->len; i++) {
        const Statement *statement = setter->statements->pdata[i];

        if (statement->setting != setting)
            continue;

        g_autofree char *shown = statement_show(statement, &route->settings);
        g_autofree char *place = place_format(statement->line->name_at);
        g_string_append_printf(out, "  %-11s = %-*s%s%s\n", setting->name, placed ? VALUE_WIDTH : 0,
                               shown, placed ? " # " : "", placed ? place : "");
    }
}

static void add_rule(GString *out, const Config *config, const Route *route)
{
    const Section *rule = routes_rule(config->draft, route);

    g_string_append_printf(out, "\n[rule %s]", rule->name);
    if (route->api->name)
        g_string_append_printf(out, " on [api %s]", route->api->name);
    g_string_append_c(out, '\n');
    for (const Setting *setting = setting_table; setting->name; setting++)
        if (!g_str_equal(setting->name, "api"))
            add_setting(out, rule, setting, route, false);
    add_forecast(out, route, "One URL");
}

/* What the section sets, and its gate even where that is inherited. */
static bool is_notable(const Section *base, const Section *setter, const Setting *setting)
{
    static const char *const always[] = {"listen", "interval", "quota", NULL};

    if (!setter || !(setting->scope & base->scope))
        return false;
    return setter == base || (base->scope == AT_TOP && setter->parent) ||
           g_strv_contains(always, setting->name);
}

static void add_api(GString *out, const Config *config, const Api *api)
{
    const Section *base = routes_base(config->draft, api);
    unsigned rules = api->routes->len - 1;

    if (api->name)
        g_string_append_printf(out, "\n[api %s]\n", api->name);
    else
        g_string_append(out, "Defaults, under which each host has a gate of its own\n");
    for (const Setting *setting = setting_table; setting->name; setting++) {
        const Section *setter = section_setting(NULL, base, setting->name);

        if (is_notable(base, setter, setting))
            add_setting(out, setter, setting, api->routes->pdata[rules], false);
    }
    add_forecast(out, api->routes->pdata[rules], rules ? "A URL that no rule matches" : "One URL");
    for (unsigned i = 0; i < rules; i++)
        add_rule(out, config, api->routes->pdata[i]);
}

char *summary_of_config(const Config *config)
{
    const GPtrArray *apis = rulebook_apis(config->rulebook);
    GString *out = g_string_new(NULL);

    add_api(out, config, rulebook_defaults(config->rulebook));
    for (unsigned i = 0; i < apis->len; i++)
        add_api(out, config, apis->pdata[i]);
    return g_string_free(out, false);
}

char *summary_of_route(const Config *config, const Route *route)
{
    static const char *const stacked[] = {"interval", "quota", "concurrency", NULL};
    const Section *base = routes_base(config->draft, route->api);
    const Section *rule = routes_rule(config->draft, route);
    GString *out = g_string_new(NULL);

    for (const Setting *setting = setting_table; setting->name; setting++) {
        const char *name = setting->name;

        if (!(setting->scope & AT_RULE) || g_str_equal(name, "api") || g_str_equal(name, "watch") ||
            (g_str_has_prefix(name, "poll-") && route->settings.poll_while->len == 0))
            continue;
        if (!g_strv_contains(stacked, name)) {
            add_setting(out, section_setting(rule, base, name), setting, route, true);
            continue;
        }
        if (route->settings.counted || g_str_equal(name, "concurrency"))
            add_setting(out, section_setting(NULL, base, name), setting, route, true);
        add_setting(out, rule, setting, route, true);
    }
    return g_string_free(out, false);
}
