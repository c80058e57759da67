#include "sys/zones.h"

#include "base/error.h"
#include "base/spelling.h"

#include <string.h>

/* Where GLib looks too. */
static const char *database_folder(void)
{
    const char *folder = g_getenv("TZDIR");

    return folder ? folder : "/usr/share/zoneinfo";
}

/* Zone names start with a capital, unlike the tables and the "posix" and "right" trees. */
static GPtrArray *list_names(void)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);

    g_ptr_array_add(folders, g_strdup(""));
    for (unsigned i = 0; i < folders->len; i++) {
        const char *folder = folders->pdata[i], *entry;
        g_autofree char *path = g_build_filename(database_folder(), folder, NULL);
        g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);

        while (listing && (entry = g_dir_read_name(listing))) {
            g_autofree char *inner = g_build_filename(path, entry, NULL);

            if (g_ascii_isupper(entry[0]))
                g_ptr_array_add(g_file_test(inner, G_FILE_TEST_IS_DIR) ? folders : names,
                                g_build_filename(folder, entry, NULL));
        }
    }
    return names;
}

/* GLib also takes POSIX rules, so that "Foo3" is a zone and "UTC+3" lies west of Greenwich. */
static GTimeZone *open_exactly(const char *name)
{
    g_autofree char *path = g_build_filename(database_folder(), name, NULL);

    if (!g_ascii_isupper(name[0]) || strchr(name, '.') ||
        !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return NULL;
    return g_time_zone_new_identifier(name);
}

GTimeZone *zones_find(const char *name, GError **error)
{
    GTimeZone *zone = g_ascii_strcasecmp(name, "UTC") ? open_exactly(name) : g_time_zone_new_utc();

    if (zone)
        return zone;

    g_autoptr(GPtrArray) names = list_names();
    Spelling spelling = {.typed = name};
    for (unsigned i = 0; i < names->len; i++)
        spelling_offer(&spelling, names->pdata[i]);
    if (spelling.best && spelling.distance == 0 && (zone = open_exactly(spelling.best)))
        return zone;

    if (names->len == 0)
        error_set(error, ERROR_INVALID, "no time zones are in %s; install tzdata",
                  database_folder());
    else if (spelling.best)
        error_set(error, ERROR_INVALID, "unknown time zone \"%s\"; did you mean \"%s\"?", name,
                  spelling.best);
    else
        error_set(error, ERROR_INVALID,
                  "unknown time zone \"%s\"; use UTC or a name like America/New_York", name);
    return NULL;
}

GTimeZone *zones_local(void)
{
    return g_time_zone_new_local();
}
