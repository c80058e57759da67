#include "cli/environment.h"

#include "cli/bypass.h"
#include "cli/trust.h"

#include <stdio.h>

static const char *const proxy_names[] = {"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"};
static const char *const bypass_names[] = {"no_proxy", "NO_PROXY"};

static void variable_free(void *data)
{
    Variable *variable = data;

    g_free(variable->value);
    g_free(variable);
}

static void set(GPtrArray *variables, const char *name, const char *value)
{
    Variable variable = {name, g_strdup(value)};

    g_ptr_array_add(variables, g_memdup2(&variable, sizeof(variable)));
}

static void set_proxy(GPtrArray *variables, const char *address, const char *token)
{
    g_autofree char *url = token ? g_strdup_printf("http://weir:%s@%s", token, address)
                                 : g_strdup_printf("http://%s", address);

    for (size_t i = 0; i < G_N_ELEMENTS(proxy_names); i++)
        set(variables, proxy_names[i], url);
    set(variables, "NODE_USE_ENV_PROXY", "1");
}

static void add_hosts(GPtrArray *hosts, const Api *api)
{
    for (unsigned i = 0; i < api->urls->len; i++)
        g_ptr_array_add(hosts, g_strdup(((const Url *)api->urls->pdata[i])->origin.host));
    for (unsigned i = 0; i < api->routes->len; i++) {
        const Rule *rule = ((const Route *)api->routes->pdata[i])->rule;

        if (rule && rule->pattern && rule->pattern->host) {
            const Glob *name = rule->pattern->host->name;
            Text end = glob_suffix(name);

            g_ptr_array_add(hosts, g_strdup_printf("%s%.*s", glob_is_literal(name) ? "" : "*",
                                                   (int)end.size, end.data));
        }
    }
}

/* Those that an API or a rule names. */
static GPtrArray *configured_hosts(const Config *config)
{
    const GPtrArray *apis = rulebook_apis(config->rulebook);
    GPtrArray *hosts = g_ptr_array_new_with_free_func(g_free);

    for (unsigned i = 0; i < apis->len; i++)
        add_hosts(hosts, apis->pdata[i]);
    add_hosts(hosts, rulebook_api_of(config->rulebook, "", 0));
    return hosts;
}

static void set_bypass(GPtrArray *variables, const Config *config)
{
    g_autoptr(GPtrArray) hosts = configured_hosts(config);
    g_autoptr(GPtrArray) dropped = g_ptr_array_new_with_free_func(g_free);

    for (size_t i = 0; i < G_N_ELEMENTS(bypass_names); i++) {
        const char *inherited = g_getenv(bypass_names[i]);
        g_autofree char *kept = inherited ? bypass_filter(inherited, hosts, dropped) : NULL;

        if (kept)
            set(variables, bypass_names[i], kept);
    }
    for (unsigned i = 0; i < dropped->len; i++)
        fprintf(stderr, "weir: took \"%s\" out of no_proxy, or requests would go round the gate\n",
                (const char *)dropped->pdata[i]);
}

GPtrArray *environment_prepare(const Config *config, const char *address, const char *authority,
                               GError **error)
{
    g_auto(Trust) trust = {0};

    if (!trust_prepare(&trust, config, authority, error))
        return NULL;

    GPtrArray *variables = g_ptr_array_new_with_free_func(variable_free);
    set_proxy(variables, address, config->token);
    set_bypass(variables, config);
    for (const char *const *name = trust_bundle_variables; *name; name++)
        set(variables, *name, trust.bundle);
    set(variables, TRUST_WGETRC_VARIABLE, trust.wgetrc);
    return variables;
}

GPtrArray *environment_of_session(const Config *config, Session *session, GError **error)
{
    g_autoptr(json_t) authority = control_ask(session->control, "authority", NULL, error);

    if (!authority)
        return NULL;
    return environment_prepare(config, session->address, json_string_value(authority), error);
}
