#include "config/checks.h"

/* The place of item `index` of a list that has one item for each good line. */
static Place item_place(const Section *section, const char *setting, unsigned index)
{
    for (unsigned i = 0; i < section->statements->len; i++) {
        const Statement *statement = section->statements->pdata[i];

        if (g_str_equal(statement->setting->name, setting) && statement->meaning && index-- == 0)
            return statement->line->value_at;
    }
    g_assert_not_reached();
}

static void check_listeners(const Draft *draft, const Config *config, Report *report)
{
    const Section *section = section_setting(NULL, draft->top, "listen");

    for (unsigned i = 0; i < config->listen->len; i++) {
        const Listen *listen = config->listen->pdata[i];

        if (!listen->loopback && !section_setting(NULL, draft->top, "token"))
            report_add(report, item_place(section, "listen", i),
                       "other machines can reach %s, and could spend your quotas and keys; set "
                       "\"token\", or listen on 127.0.0.1",
                       listen->host);
    }
}

/* `owners` maps each host and claimed port to its API. */
static void check_url(const Section *api, unsigned index, const Config *config, GHashTable *owners,
                      Report *report)
{
    const Url *url = api->own.urls->pdata[index];
    const char *host = url->origin.host;
    char *claim = g_strdup_printf("%s %u", host, api_claimed_port(url));
    const Section *owner = g_hash_table_lookup(owners, claim);

    g_hash_table_insert(owners, claim, (void *)(owner ? owner : api));
    if (owner && owner != api)
        report_add(report, item_place(api, "url", index),
                   "%s already belongs to [api %s], and a host has one gate; use a [rule] for "
                   "part of it",
                   host, owner->name);
    for (unsigned i = 0; i < config->tunnels->len; i++)
        if (host_pattern_matches(config->tunnels->pdata[i], host, api_claimed_port(url)))
            report_add(report, item_place(api, "url", index),
                       "%s is in \"tunnel\" too, where its requests would pass the gate unseen; "
                       "take it out of one or the other",
                       host);
}

static void check_watches(const Section *section, bool has_api, Report *report)
{
    for (unsigned i = 0; !has_api && section->own.watches && i < section->own.watches->len; i++)
        if (*(const char *)section->own.watches->pdata[i] == '/')
            report_add(report, item_place(section, "watch", i),
                       "watch: a path needs an API; give the whole URL");
}

static void check_rule(const Section *rule, Report *report)
{
    static const char *const additions[] = {"header", "query"};
    bool has_api = rule->parent || section_statement(rule, "api");

    if (!section_statement(rule, "match"))
        report_add(report, rule->place, "[rule %s] needs a \"match\", like /v1/quote*", rule->name);
    for (size_t i = 0; i < G_N_ELEMENTS(additions) && !has_api; i++)
        if (section_statement(rule, additions[i]))
            report_add(report, section_statement(rule, additions[i])->line->name_at,
                       "\"%s\" would go to any host that matches; set \"api\" in this rule, so "
                       "that it goes only to that API's url",
                       additions[i]);
    check_watches(rule, has_api, report);
}

void checks_run(const Draft *draft, Report *report)
{
    g_autoptr(GHashTable) owners = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Values top = section_values(draft->top);

    check_listeners(draft, &top.config, report);
    for (const Section *section = draft->top; section; section = section->parent)
        check_watches(section, false, report);
    for (unsigned i = 0; i < draft->apis->len; i++) {
        const Section *api = draft->apis->pdata[i];

        /* A preset that failed to load has been reported, and would have brought one. */
        if (!api->own.urls && (!section_statement(api, "preset") || report->count == 0))
            report_add(report, api->place, "[api %s] needs a \"url\" or a \"preset\"", api->name);
        for (unsigned j = 0; api->own.urls && j < api->own.urls->len; j++)
            check_url(api, j, &top.config, owners, report);
    }
    for (unsigned i = 0; i < draft->rules->len; i++)
        check_rule(draft->rules->pdata[i], report);
}
