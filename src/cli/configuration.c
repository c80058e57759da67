/* Finds the config file and the presets, and hands them to the parser. */
#include "cli/options.h"

#include "base/error.h"
#include "base/spelling.h"
#include "config/lines.h"
#include "sys/zones.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#define SUFFIX ".conf"

/* Reads one byte past the limit, for the parser to refuse. A pipe will do for a file. */
static GBytes *read_file(const char *path, GError **error)
{
    g_autofree char *data = g_malloc(CONFIG_MAX_SIZE + 1);
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(data, 1, CONFIG_MAX_SIZE + 1, file) : 0;
    bool good = (file && !ferror(file)) || error_set_errno(error, "cannot read %s", path);

    if (file)
        fclose(file);
    return good ? g_bytes_new(data, size) : NULL;
}

/* A file that may be there but cannot be seen must be an error, as its limits would be lost. */
static bool may_exist(const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0 || (errno != ENOENT && errno != ENOTDIR);
}

static char *find_file(const Options *options)
{
    const char *folders[] = {g_get_user_config_dir(), SYSCONFDIR};

    if (options->file)
        return g_strdup(options->file);
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_autofree char *path = g_build_filename(folders[i], "weir", "weir" SUFFIX, NULL);

        if (may_exist(path))
            return g_steal_pointer(&path);
    }
    return NULL;
}

static void add_folder_beside(GPtrArray *folders, const char *file)
{
    g_autofree char *folder = file ? g_path_get_dirname(file) : NULL;

    if (folder)
        g_ptr_array_add(folders, g_build_filename(folder, "presets", NULL));
}

/* The user's own come first. The build puts a link beside the program, for use uninstalled. */
static GPtrArray *preset_folders(const ConfigSource *source)
{
    GPtrArray *folders = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);

    add_folder_beside(folders, source->path);
    add_folder_beside(folders, program);
    g_ptr_array_add(folders, g_strdup(PKGDATADIR "/presets"));
    return folders;
}

static int compare_names(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void fail_unknown_preset(const GPtrArray *folders, const char *name, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) list = g_string_new(NULL);
    Spelling spelling = {.typed = name};

    for (unsigned i = 0; i < folders->len; i++) {
        g_autoptr(GDir) listing = g_dir_open(folders->pdata[i], 0, NULL);

        for (const char *entry; listing && (entry = g_dir_read_name(listing));)
            if (g_str_has_suffix(entry, SUFFIX))
                g_ptr_array_add(names, g_strndup(entry, strlen(entry) - strlen(SUFFIX)));
    }
    g_ptr_array_sort(names, compare_names);
    for (unsigned i = 0; i < names->len; i++) {
        spelling_offer(&spelling, names->pdata[i]);
        if (i == 0 || !g_str_equal(names->pdata[i], names->pdata[i - 1]))
            g_string_append_printf(list, "%s%s", i ? ", " : "", (char *)names->pdata[i]);
    }
    if (spelling.best)
        error_set(error, ERROR_INVALID, "unknown preset; did you mean \"%s\"?", spelling.best);
    else if (names->len > 0)
        error_set(error, ERROR_INVALID, "unknown preset; there are: %s", list->str);
    else
        error_set(error, ERROR_INVALID, "unknown preset; none are installed in " PKGDATADIR);
}

static GBytes *read_preset(const ConfigSource *source, const char *name, char **path,
                           GError **error)
{
    g_autoptr(GPtrArray) folders = preset_folders(source);

    for (unsigned i = 0; i < folders->len; i++) {
        g_autofree char *candidate = g_strconcat(folders->pdata[i], "/", name, SUFFIX, NULL);

        if (may_exist(candidate)) {
            *path = g_steal_pointer(&candidate);
            return read_file(*path, error);
        }
    }
    fail_unknown_preset(folders, name, error);
    return NULL;
}

static char **gather_overrides(const Options *options)
{
    GPtrArray *overrides = g_ptr_array_new();

    for (char **override = options->overrides; override && *override; override++)
        g_ptr_array_add(overrides, g_strdup(*override));
    for (char **listen = options->listen; listen && *listen; listen++)
        g_ptr_array_add(overrides, g_strconcat("listen=", *listen, NULL));
    if (options->state)
        g_ptr_array_add(overrides, g_strconcat("state=", options->state, NULL));
    g_ptr_array_add(overrides, NULL);
    return (char **)g_ptr_array_free(overrides, false);
}

static bool gather_source(const Options *options, Pool *pool, ConfigSource *source, GError **error)
{
    const char *working_folder = pool_keep(pool, g_get_current_dir(), g_free);
    g_autofree char *state = g_build_filename(g_get_user_state_dir(), "weir", NULL);

    *source = (ConfigSource){
        .path = pool_keep(pool, find_file(options), g_free),
        .overrides = pool_keep(pool, gather_overrides(options), (GDestroyNotify)g_strfreev),
        .environment = pool_keep(pool, g_get_environ(), (GDestroyNotify)g_strfreev),
        .working_folder = working_folder,
        .default_state = pool_keep(pool, g_canonicalize_filename(state, working_folder), g_free),
        .local_zone = pool_keep(pool, zones_local(), (GDestroyNotify)g_time_zone_unref),
        .find_zone = zones_find,
        .read_preset = read_preset,
    };
    if (!source->path)
        return true;

    GBytes *text = pool_keep(pool, read_file(source->path, error), (GDestroyNotify)g_bytes_unref);
    if (text)
        source->text.data = g_bytes_get_data(text, &source->text.size);
    return text != NULL;
}

Config *options_load_config(const Options *options, GError **error)
{
    g_autoptr(Pool) pool = pool_new();
    ConfigSource source;

    return gather_source(options, pool, &source, error) ? config_parse(&source, error) : NULL;
}

Config *options_load_outline(const Options *options, GError **error)
{
    g_autoptr(Pool) pool = pool_new();
    ConfigSource source;

    if (!gather_source(options, pool, &source, error))
        return NULL;
    source.outline = true;
    return config_parse(&source, error);
}

char *options_find_state(const Options *options, GError **error)
{
    g_autoptr(Pool) pool = pool_new();
    ConfigSource source;

    if (options->state)
        return g_canonicalize_filename(options->state, NULL);
    return gather_source(options, pool, &source, error) ? config_parse_state(&source, error) : NULL;
}
