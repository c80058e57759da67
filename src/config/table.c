#include "config/table.h"

#include "config/values.h"

#define FIELD(member) offsetof(Values, member), sizeof(((Values *)NULL)->member)

enum {
    LINES = LIST | REPEATABLE,
    OPTIONAL_LINES = LINES | CLEARABLE,
    KEYED = PRIVATE | DISPENSABLE
};

const Setting setting_table[] = {
    {"listen", AT_TOP, LINES, read_listen, FIELD(config.listen), "127.0.0.1:9347"},
    {"state", AT_TOP, 0, read_path, FIELD(config.state), NULL},
    {"memory", AT_TOP, 0, read_size, FIELD(config.memory), "64M"},
    {"disk", AT_TOP, 0, read_size, FIELD(config.disk), "1G"},
    {"max-object", AT_TOP, 0, read_size, FIELD(config.max_object), "256M"},
    {"token", AT_TOP, KEYED, read_token, FIELD(config.token), NULL},
    {"tunnel", AT_TOP, OPTIONAL_LINES, read_tunnel, FIELD(config.tunnels), NULL},
    {"upstream-ca", AT_TOP, CLEARABLE, read_path, FIELD(config.upstream_ca), NULL},
    {"upstream-proxy", AT_TOP, PRIVATE | CLEARABLE, read_proxy, FIELD(config.upstream_proxy), NULL},
    {"clock", AT_TOP, 0, read_clock, FIELD(config.clock_trusted), "auto"},
    {"database", AT_TOP, PRIVATE | CLEARABLE, read_database, FIELD(config.database), NULL},
    {"log-hits", AT_TOP, 0, read_flag, FIELD(config.log_hits), "no"},

    {"url", AT_API, LINES | PRIVATE, read_url, FIELD(urls), NULL},
    {"preset", AT_API, 0, read_name, FIELD(preset), NULL},
    {"api", AT_RULE, 0, read_name, FIELD(api), NULL},
    {"match", AT_RULE, PRIVATE, read_match, FIELD(match), NULL},

    {"interval", ANYWHERE, 0, read_interval, FIELD(interval), "5m"},
    {"counted", AT_RULE, 0, read_flag, FIELD(settings.counted), "yes"},
    {"quota", ANYWHERE, OPTIONAL_LINES, read_quota, FIELD(quotas), NULL},
    {"concurrency", ANYWHERE, 0, read_count, FIELD(concurrency), "8"},
    {"timeout", ANYWHERE, 0, read_positive_span, FIELD(settings.timeout), "30s"},
    {"wait", ANYWHERE, 0, read_open_span, FIELD(settings.wait), "30s"},
    {"refusal", ANYWHERE, OPTIONAL_LINES, read_condition, FIELD(settings.refusal), NULL},
    {"backoff", ANYWHERE, 0, read_positive_span, FIELD(settings.backoff), "1m"},
    {"halt", ANYWHERE, OPTIONAL_LINES, read_condition, FIELD(settings.halt), NULL},

    {"fresh", ANYWHERE, REPEATABLE | CLEARABLE, read_fresh, FIELD(fresh), NULL},
    {"zone", ANYWHERE, 0, read_zone, FIELD(zone), NULL},
    {"holidays", ANYWHERE, REPEATABLE | CLEARABLE, read_holidays, FIELD(holidays), NULL},
    {"stale", ANYWHERE, 0, read_open_span, FIELD(settings.stale), "0"},
    {"store-if", ANYWHERE, LINES, read_store_if, FIELD(settings.store_if), DEFAULT_STORE_IF},
    {"recheck", ANYWHERE, CLEARABLE, read_recheck, FIELD(recheck), NULL},
    {"methods", ANYWHERE, LIST, read_methods, FIELD(settings.methods), "GET HEAD"},
    {"ignore", ANYWHERE, REPEATABLE | CLEARABLE, read_ignore, FIELD(ignored), NULL},

    {"header", AT_API | AT_RULE, OPTIONAL_LINES | KEYED, read_header, FIELD(settings.headers),
     NULL},
    {"query", AT_API | AT_RULE, OPTIONAL_LINES | KEYED, read_query, FIELD(settings.queries), NULL},
    {"secret", ANYWHERE, OPTIONAL_LINES | PRIVATE, read_secret, FIELD(settings.secrets), NULL},

    {"watch", ANYWHERE, LINES | KEYED, read_watch, FIELD(watches), NULL},
    {"poll-while", ANYWHERE, OPTIONAL_LINES, read_condition, FIELD(settings.poll_while), NULL},
    {"poll-until", ANYWHERE, OPTIONAL_LINES, read_condition, FIELD(settings.poll_until), NULL},
    {"poll-every", ANYWHERE, 0, read_span, FIELD(settings.poll_every), "10s"},
    {"poll-limit", ANYWHERE, 0, read_count, FIELD(settings.poll_limit), "10"},
    {0},
};

G_STATIC_ASSERT(G_N_ELEMENTS(setting_table) == SETTING_COUNT + 1);

const Setting *setting_find(const char *name)
{
    for (const Setting *setting = setting_table; setting->name; setting++)
        if (strcmp(setting->name, name) == 0)
            return setting;
    return NULL;
}
