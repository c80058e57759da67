#include "config/config.h"

#include "config/advice.h"
#include "config/checks.h"
#include "config/routes.h"

static char *watched_url(const char *text, const Section *section, const Rulebook *rulebook)
{
    const Section *api = section->scope == AT_RULE ? section->parent : section;
    g_autofree char *whole = text[0] == '/'
                                 ? api_url(rulebook_api_named(rulebook, text_of(api->name)), text)
                                 : g_strdup(text);
    Url url;

    return url_parse(whole, &url, NULL) ? url_format(&url) : NULL;
}

static GPtrArray *gather_watches(const Draft *draft, const GPtrArray *sections, Rulebook *rulebook)
{
    Pool *pool = rulebook_pool(rulebook);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    const Section *top = section_setting(NULL, draft->top, "watch");
    GPtrArray *watches = pool_list(pool);

    for (unsigned i = 0; i < sections->len; i++) {
        const Section *section = sections->pdata[i];
        const GPtrArray *own = (section == draft->top && top ? top : section)->own.watches;

        for (unsigned j = 0; own && j < own->len; j++) {
            char *url = pool_keep(pool, watched_url(own->pdata[j], section, rulebook), g_free);

            if (g_hash_table_add(seen, url))
                g_ptr_array_add(watches, url);
        }
    }
    return watches;
}

static void digest_text(GChecksum *digest, const char *text)
{
    g_checksum_update(digest, (const guchar *)text, (gssize)strlen(text) + 1);
}

/* A rule's own lines, or all that are in force in another section. */
static void digest_section(GChecksum *digest, const Section *section)
{
    digest_text(digest, section->scope == AT_RULE ? "[rule]" : "[api]");
    digest_text(digest, section->name ? section->name : "");
    for (const Setting *setting = setting_table; setting->name; setting++) {
        const Section *setter =
            section_setting(section, section->scope == AT_RULE ? NULL : section, setting->name);

        if (!setter || g_str_equal(setting->name, "listen") || g_str_equal(setting->name, "state"))
            continue;
        for (unsigned i = 0; i < setter->statements->len; i++) {
            const Statement *statement = setter->statements->pdata[i];

            if (statement->setting == setting) {
                digest_text(digest, setting->name);
                digest_text(digest, statement->meaning);
            }
        }
    }
}

static char *fingerprint_of(const GPtrArray *sections, Pool *pool)
{
    g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA256);

    for (unsigned i = 0; i < sections->len; i++)
        digest_section(digest, sections->pdata[i]);
    return pool_string(pool, g_checksum_get_string(digest));
}

Config *config_parse(const ConfigSource *source, GError **error)
{
    g_autoptr(Rulebook) rulebook = rulebook_new();
    g_auto(Report) mistakes = {0};
    Pool *pool = rulebook_pool(rulebook);
    const Draft *draft = draft_read(source, pool, &mistakes);

    checks_run(draft, &mistakes);
    if (!report_is_clean(&mistakes, error))
        return NULL;
    routes_build(draft, rulebook);

    g_autoptr(GPtrArray) sections = draft_sections(draft);
    Config *config = g_atomic_rc_box_new(Config);
    *config = section_values(draft->top).config;
    config->path = pool_string(pool, source->path);
    config->fingerprint = fingerprint_of(sections, pool);
    config->watches = gather_watches(draft, sections, rulebook);
    config->rulebook = g_steal_pointer(&rulebook);
    config->draft = draft;
    config->warnings =
        pool_keep(pool, advice_on(config, source->environment), (GDestroyNotify)g_ptr_array_unref);
    return config;
}

char *config_parse_state(const ConfigSource *source, GError **error)
{
    g_autoptr(Pool) pool = pool_new();
    g_auto(Report) mistakes = {0};
    const char *state = draft_read_state(source, pool, &mistakes);

    if (!report_is_clean(&mistakes, error))
        return NULL;
    return g_strdup(state ? state : source->default_state);
}

Config *config_ref(Config *config)
{
    return g_atomic_rc_box_acquire(config);
}

/* The rulebook's pool owns all the rest. */
static void config_clear(void *data)
{
    rulebook_unref(((Config *)data)->rulebook);
}

void config_unref(Config *config)
{
    g_atomic_rc_box_release_full(config, config_clear);
}

bool config_tunnels(const Config *config, const Origin *origin)
{
    for (unsigned i = 0; i < config->tunnels->len; i++)
        if (host_pattern_matches(config->tunnels->pdata[i], origin->host, origin->port))
            return true;
    return false;
}
