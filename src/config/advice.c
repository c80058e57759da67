#include "config/advice.h"

#include "base/units.h"
#include "config/routes.h"
#include "policy/demand.h"
#include "policy/schedule.h"

enum { SHORTEST_GOOD_TOKEN = 16 };

typedef struct {
    const Draft *draft;
    GHashTable *effective; /* each Rule that has a route, and each Statement found to matter */
    Report report;
} Adviser;

/* A route with the sections that it came from. */
typedef struct {
    const Route *route;
    const Section *rule, *base;
} Case;

static Place place_in(const Case *c, const char *setting)
{
    return section_place(c->rule, c->base, setting);
}

/* The interval between any two requests of a route, whatever their URLs. */
static Span shared_interval(const Route *route)
{
    if (!route->rule || !route->rule->limits.per_url)
        return route->settings.interval;
    return route->settings.counted ? route->api->limits.interval : SPAN_ZERO;
}

static void advise_quotas(Adviser *adviser, const Case *c, const Section *owner,
                          const GPtrArray *quotas)
{
    const Settings *settings = &c->route->settings;
    bool is_own = owner == c->rule || !c->rule;
    Span interval = shared_interval(c->route);

    for (unsigned i = 0; i < quotas->len; i++) {
        const Quota *quota = quotas->pdata[i];
        int64_t most =
            interval.us ? (demand_quota_period(quota).us - 1) / interval.us + 1 : INT64_MAX;

        if (is_own && most < quota->count)
            report_add(&adviser->report, section_place(NULL, owner, "quota"),
                       "the quota of %s is out of reach, as an interval of %s allows only "
                       "%" G_GINT64_FORMAT "; lower \"interval\" to use it all",
                       quota->text, units_format_span(interval).text, most);
        if (settings->fresh == FRESH_SCHEDULED && demand_room(demand_of(settings), quota) < 1)
            report_add(&adviser->report, place_in(c, "fresh"),
                       "one URL kept this fresh can use up the quota of %s; refresh less often",
                       quota->text);
    }
}

static void advise_period(Adviser *adviser, const Case *c, const char *setting, Span period)
{
    Span interval = c->route->settings.interval;
    /* Only poll-every has a default, which stands on no line. */
    const Section *setter = section_setting(c->rule, c->base, setting);
    bool is_default = setter->scope == AT_TOP && !setter->parent;

    if (period.us > 0 && period.us < interval.us)
        report_add(&adviser->report, is_default ? place_in(c, "poll-while") : place_in(c, setting),
                   "%s asks for a call every %s, but the interval is %s; raise the one or lower "
                   "the other",
                   setting, units_format_span(period).text, units_format_span(interval).text);
}

static void mark_effective(Adviser *adviser, const Case *c, const char *setting)
{
    const Section *setter = section_setting(c->rule, c->base, setting);

    if (setter)
        g_hash_table_add(adviser->effective, (void *)section_statement(setter, setting));
}

static void advise_schedule(Adviser *adviser, const Case *c, const Schedule *schedule)
{
    advise_period(adviser, c, "fresh", schedule->lifetime);
    mark_effective(adviser, c, "recheck");
    if (schedule->weeks->len > 0)
        mark_effective(adviser, c, "holidays");
    for (unsigned i = 0; i < schedule->weeks->len; i++) {
        const Week *week = schedule->weeks->pdata[i];

        if (week_has_ranges(week))
            advise_period(adviser, c, "fresh", week->throttle);
    }
}

static void advise_route(Adviser *adviser, const Case *c)
{
    const Route *route = c->route;
    const Settings *settings = &route->settings;

    if (settings->counted)
        advise_quotas(adviser, c, c->base, route->api->limits.quotas);
    if (route->rule) {
        g_hash_table_add(adviser->effective, (void *)route->rule);
        advise_quotas(adviser, c, c->rule, route->rule->limits.quotas);
    }
    if (settings->fresh == FRESH_SCHEDULED)
        advise_schedule(adviser, c, settings->schedule);
    if (settings->poll_while->len > 0) {
        advise_period(adviser, c, "poll-every", settings->poll_every);
        mark_effective(adviser, c, "poll-until");
    }
}

static void advise_api(Adviser *adviser, const Api *api)
{
    const Section *base = routes_base(adviser->draft, api);

    for (unsigned i = 0; i < api->routes->len; i++) {
        const Route *route = api->routes->pdata[i];

        advise_route(adviser, &(Case){route, routes_rule(adviser->draft, route), base});
    }
}

static const Section *find_shadow(const GPtrArray *rules, const Section *rule)
{
    for (unsigned i = 0; rules->pdata[i] != rule; i++) {
        const Section *earlier = rules->pdata[i];

        if ((!earlier->parent || earlier->parent == rule->parent) &&
            match_covers(earlier->own.match, rule->own.match))
            return earlier;
    }
    return NULL;
}

/* "v1/quote" is read as the host "v1". */
static bool lacks_its_slash(const Match *match)
{
    const Glob *host = match->host ? match->host->name : NULL;

    return host && glob_is_literal(host) && !strpbrk(glob_prefix(host).data, ".:") &&
           !text_is(glob_prefix(host), "localhost") && !match->host->port;
}

static void advise_rule(Adviser *adviser, const Section *rule)
{
    const Section *shadow = find_shadow(adviser->draft->rules, rule);
    Place place = section_place(rule, NULL, "match");

    if (!g_hash_table_contains(adviser->effective, rule->rule))
        report_add(&adviser->report, place,
                   "[rule %s] never matches, as it names no host of [api %s]; a path starts with "
                   "\"/\"",
                   rule->name, rule->parent->name);
    else if (shadow && shadow->place.file == rule->place.file) /* a preset's may be replaced */
        report_add(&adviser->report, place,
                   "[rule %s] never matches, as [rule %s] on line %u takes all its URLs; move it "
                   "above that one",
                   rule->name, shadow->name, shadow->place.line);
    else if (!rule->parent && lacks_its_slash(rule->own.match))
        report_add(&adviser->report, place,
                   "[rule %s] starts with a host that has no dot; a path starts with \"/\"",
                   rule->name);
}

static void advise_idle(Adviser *adviser, const Section *section)
{
    static const struct {
        const char *setting, *needs;
    } dependents[] = {
        {"poll-until", "\"poll-while\""},
        {"recheck", "\"fresh\""},
        {"holidays", "a week pattern in \"fresh\""},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(dependents); i++) {
        const Statement *statement = section_statement(section, dependents[i].setting);

        if (statement && !g_str_equal(statement->meaning, "none") &&
            !g_hash_table_contains(adviser->effective, statement))
            report_add(&adviser->report, statement->line->name_at, "\"%s\" does nothing without %s",
                       dependents[i].setting, dependents[i].needs);
    }
}

static void advise_variables(Adviser *adviser, const Section *section, char **environment)
{
    for (unsigned i = 0; i < section->statements->len; i++) {
        const Line *line = ((const Statement *)section->statements->pdata[i])->line;
        const char *dollar = strrchr(line->value, '$');

        if (dollar && g_environ_getenv(environment, dollar + 1))
            report_add(&adviser->report, line->value_at,
                       "%s is plain text; write ${%s} to read the environment", dollar, dollar + 1);
    }
}

static void advise_token(Adviser *adviser, const Config *config)
{
    for (unsigned i = 0; i < config->listen->len; i++)
        if (!((const Listen *)config->listen->pdata[i])->loopback &&
            strlen(config->token) < SHORTEST_GOOD_TOKEN)
            report_add(&adviser->report, section_place(NULL, adviser->draft->top, "token"),
                       "a token this short can be guessed; use %d characters or more",
                       SHORTEST_GOOD_TOKEN);
}

GPtrArray *advice_on(const Config *config, char **environment)
{
    g_autoptr(GHashTable) effective = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) sections = draft_sections(config->draft);
    const GPtrArray *apis = rulebook_apis(config->rulebook);
    Adviser adviser = {.draft = config->draft, .effective = effective};

    advise_api(&adviser, rulebook_defaults(config->rulebook));
    for (unsigned i = 0; i < apis->len; i++)
        advise_api(&adviser, apis->pdata[i]);
    g_ptr_array_add(sections, (void *)config->draft->top->parent);
    for (unsigned i = 0; i < sections->len; i++) {
        const Section *section = sections->pdata[i];

        if (section->scope == AT_RULE)
            advise_rule(&adviser, section);
        advise_idle(&adviser, section);
        advise_variables(&adviser, section, environment);
    }
    advise_token(&adviser, config);

    GPtrArray *warnings = report_lines(&adviser.report);
    report_clear(&adviser.report);
    return warnings;
}
