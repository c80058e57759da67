/* Configs from strings, for any unit test. The zone is UTC unless the text sets one. */
#pragma once

#include "base/error.h"
#include "config/config.h"
#include "sys/zones.h"

/* Every preset's text is in the variable of its name. */
static inline GBytes *preset_from_environment(const ConfigSource *source, const char *name,
                                              char **path, GError **error)
{
    const char *text = g_environ_getenv(source->environment, name);

    if (!text) {
        error_set(error, ERROR_INVALID, "unknown preset");
        return NULL;
    }
    *path = g_strconcat(name, ".conf", NULL);
    return g_bytes_new(text, strlen(text));
}

/* The file is /home/test/weir.conf. Either list may be NULL. */
static inline Config *config_try(const char *text, const char *const *environment,
                                 const char *const *overrides, GError **error)
{
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    ConfigSource source = {
        .path = "weir.conf",
        .text = text_of(text),
        .overrides = (char **)overrides,
        .environment = (char **)environment,
        .working_folder = "/home/test",
        .default_state = "/home/test/state",
        .local_zone = utc,
        .find_zone = zones_find,
        .read_preset = preset_from_environment,
    };

    return config_parse(&source, error);
}

static inline Config *config_from(const char *text)
{
    g_autoptr(GError) error = NULL;
    Config *config = config_try(text, NULL, NULL, &error);

    g_assert_no_error(error);
    return config;
}

static inline const Route *route_of(const Config *config, const char *text)
{
    g_autoptr(GError) error = NULL;
    Url url;

    url_parse(text, &url, &error);
    g_assert_no_error(error);
    return rulebook_route(config->rulebook, &url);
}
