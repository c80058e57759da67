#include "config/routes.h"

#include "config/statement.h"
#include "policy/schedule.h"

typedef struct {
    const Draft *draft;
    Rulebook *rulebook;
    Pool *pool;
    GPtrArray *nothing; /* an empty list */
} Builder;

static GPtrArray *or_nothing(const Builder *builder, GPtrArray *list)
{
    return list ? list : builder->nothing;
}

static Limits limits_of(const Builder *builder, const Values *values)
{
    return (Limits){values->interval.span, values->interval.per_url,
                    or_nothing(builder, values->quotas), values->concurrency};
}

/* A key that was typed into a pattern must stay out of the ledger, yet set the pattern apart. */
static char *match_label(const Builder *builder, const Section *section)
{
    const Statement *match = section_statement(section, "match");
    Values values = section_values(section->parent ? section->parent : builder->draft->top);

    section_apply(section, &values);

    g_autofree char *shown = statement_show(match, &values.settings);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, match->meaning, -1);
    if (g_str_equal(shown, match->meaning))
        return pool_string(builder->pool, shown);
    return pool_keep(builder->pool, g_strdup_printf("%s#%.8s", shown, hash), g_free);
}

static Rule *rule_new(const Builder *builder, const Section *section, unsigned position)
{
    Rule *rule = pool_zeroed(builder->pool, sizeof(Rule));

    *rule = (Rule){.name = (char *)section->name,
                   .match = match_label(builder, section),
                   .pattern = section->own.match,
                   .file = section->place.file,
                   .line = section->place.line,
                   .position = position,
                   .limits = limits_of(builder, &section->own)};
    return rule;
}

static void add_limits(Settings *settings, const Limits *limits)
{
    settings->interval = span_max(settings->interval, limits->interval);
    settings->metered |= limits->interval.us > 0 || limits->quotas->len > 0;
}

static void add_route(const Builder *builder, Api *api, const Rule *rule, const Values *values)
{
    Route *route = pool_zeroed(builder->pool, sizeof(Route));
    Settings *settings = &route->settings;

    *route = (Route){.api = api, .rule = rule, .settings = values->settings};
    if (settings->counted)
        add_limits(settings, &api->limits);
    if (rule)
        add_limits(settings, &rule->limits);

    settings->fresh = values->fresh.kind;
    if (settings->fresh == FRESH_SCHEDULED) {
        settings->schedule = pool_zeroed(builder->pool, sizeof(Schedule));
        *settings->schedule = (Schedule){or_nothing(builder, values->fresh.weeks),
                                         values->fresh.lifetime, values->zone, values->holidays};
    }
    settings->recheck_every = values->recheck.every;
    settings->recheck_for = values->recheck.during;
    settings->ignored_parameters = or_nothing(builder, values->ignored.parameters);
    settings->ignored_headers = or_nothing(builder, values->ignored.headers);
    g_ptr_array_add(api->routes, route);
}

static bool can_apply(const Section *rule, const Section *base, const Api *api)
{
    const HostPattern *host = rule->own.match->host;

    if (rule->parent && rule->parent != base)
        return false;
    for (unsigned i = 0; host && i < api->urls->len; i++) {
        const Url *url = api->urls->pdata[i];

        if (host_pattern_matches(host, url->origin.host, api_claimed_port(url)))
            return true;
    }
    return !host || !api->name;
}

static void add_api(const Builder *builder, const Section *base)
{
    const Values inherited = section_values(base);
    Api *api = pool_zeroed(builder->pool, sizeof(Api));

    *api = (Api){.name = (char *)base->name,
                 .urls = inherited.urls,
                 .limits = limits_of(builder, &inherited),
                 .routes = pool_list(builder->pool)};
    for (unsigned i = 0; i < builder->draft->rules->len; i++) {
        const Section *rule = builder->draft->rules->pdata[i];

        if (can_apply(rule, base, api)) {
            Values values = inherited;

            section_apply(rule, &values);
            add_route(builder, api, rule->rule, &values);
        }
    }
    add_route(builder, api, NULL, &inherited);
    rulebook_add(builder->rulebook, api);
}

void routes_build(const Draft *draft, Rulebook *rulebook)
{
    Pool *pool = rulebook_pool(rulebook);
    Builder builder = {draft, rulebook, pool, pool_list(pool)};

    for (unsigned i = 0; i < draft->rules->len; i++) {
        Section *section = draft->rules->pdata[i];

        section->rule = rule_new(&builder, section, i);
    }
    add_api(&builder, draft->top);
    for (unsigned i = 0; i < draft->apis->len; i++)
        add_api(&builder, draft->apis->pdata[i]);
}

const Section *routes_base(const Draft *draft, const Api *api)
{
    for (unsigned i = 0; i < draft->apis->len; i++) {
        const Section *section = draft->apis->pdata[i];

        if (section->name == api->name)
            return section;
    }
    return draft->top;
}

const Section *routes_rule(const Draft *draft, const Route *route)
{
    return route->rule ? draft->rules->pdata[route->rule->position] : NULL;
}
