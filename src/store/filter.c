#include "store/filter.h"

#include "policy/redaction.h"

Filter *filter_new(Tag url, const char *glob, const char *hosts)
{
    Filter filter = {url, g_strdup(glob), g_strdup(hosts),
                     glob ? glob_new(text_of(glob), false) : NULL};

    return g_memdup2(&filter, sizeof filter);
}

void filter_free(Filter *filter)
{
    g_clear_pointer(&filter->pattern, glob_free);
    g_free(filter->glob);
    g_free(filter->hosts);
    g_free(filter);
}

static const char *after_scheme(const char *url)
{
    size_t length = strcspn(url, "/");

    return length > 0 && g_str_has_prefix(url + length - 1, "://") ? url + length + 2 : url;
}

static const char *after_host(const char *url)
{
    url = after_scheme(url);
    return url + strcspn(url, "/?");
}

/* The settings that say which names are secret, as well as a glob can tell. */
static const Settings *settings_for(const Purge *purge)
{
    g_autofree char *whole = g_strconcat("https://", after_scheme(purge->glob), NULL);
    Url url;

    if (url_parse(whole, &url, NULL))
        return &rulebook_route(purge->rulebook, &url)->settings;

    const Api *api = purge->api ? purge->api : rulebook_api_of(purge->rulebook, "", 0);
    const Route *route = api->routes->pdata[api->routes->len - 1];
    return &route->settings;
}

/* A glob that spells out a credential must match the stored URL, which has it redacted. */
static char *redact_glob(const Purge *purge)
{
    const char *glob = purge->glob, *target = after_host(glob);
    g_autofree char *stand_in = g_strconcat("http://host", target, NULL);
    Url url;

    if (!*target || !purge->rulebook || !url_parse(stand_in, &url, NULL))
        return g_strdup(glob);

    g_autofree char *redacted = redaction_url(&url, settings_for(purge));
    g_autofree char *origin = g_ascii_strdown(glob, target - glob);
    bool lost_star = g_str_has_suffix(glob, "*") && !g_str_has_suffix(redacted, "*");
    return g_strconcat(origin, after_host(redacted) + (*target == '?'), lost_star ? "*" : "", NULL);
}

static void list_claims(GString *hosts, const Api *api, const char *mark)
{
    for (unsigned i = 0; i < api->urls->len; i++) {
        const Url *url = api->urls->pdata[i];
        g_string_append_printf(hosts, "%s%s/%u ", mark, url->origin.host, api_claimed_port(url));
    }
}

static char *list_hosts(const Purge *purge)
{
    const GPtrArray *apis = rulebook_apis(purge->rulebook);
    GString *hosts = g_string_new(" ");

    for (unsigned i = 0; i < apis->len; i++)
        list_claims(hosts, apis->pdata[i], apis->pdata[i] == purge->api ? "" : "!");
    return g_string_free(hosts, FALSE);
}

Filter *filter_of_purge(const Purge *purge, const DigestKey *secret)
{
    g_autofree char *glob = purge->glob ? redact_glob(purge) : NULL;
    g_autofree char *hosts = purge->api ? list_hosts(purge) : NULL;
    const Url *url = purge->url;

    return filter_new(url ? tag_of(key_of_url(secret, url, rulebook_route(purge->rulebook, url)))
                          : 0,
                      glob, hosts);
}

bool filter_selects_all(const Filter *filter)
{
    return !filter->url && !filter->glob && !filter->hosts;
}

static bool glob_selects(const Filter *filter, const char *name)
{
    if (filter->glob[0] == '/')
        name = after_host(name);
    else if (!strstr(filter->glob, "://"))
        name = after_scheme(name);

    g_autofree char *buffer = g_malloc(strlen(name) + 1);
    return glob_matches(filter->pattern, glob_decode(text_of(name), false, buffer));
}

static bool is_listed(const char *hosts, const char *mark, const char *host, unsigned port)
{
    char word[HOST_SIZE + 16];

    g_snprintf(word, sizeof word, " %s%s/%u ", mark, host, port);
    return strstr(hosts, word) != NULL;
}

static bool hosts_select(const char *hosts, const char *name)
{
    g_autofree char *origin = g_strndup(name, (size_t)(after_host(name) - name));
    Url url;

    if (!url_parse(origin, &url, NULL))
        return false;
    return is_listed(hosts, "", url.origin.host, url.origin.port) ||
           (is_listed(hosts, "", url.origin.host, 0) &&
            !is_listed(hosts, "!", url.origin.host, url.origin.port));
}

bool filter_selects(const Filter *filter, const Label *label)
{
    return (!filter->url || filter->url == label->url || filter->url == label->parent) &&
           (!filter->glob || glob_selects(filter, label->name)) &&
           (!filter->hosts || hosts_select(filter->hosts, label->name));
}
