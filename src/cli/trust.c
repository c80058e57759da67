#include "cli/trust.h"

#include "sys/files.h"

#include <curl/curl.h>

const char *const trust_bundle_variables[] = {
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "AWS_CA_BUNDLE",
    NULL,
};

/* One of the two files, as it is put together. */
typedef struct {
    GPtrArray *sources; /* paths, borrowed */
    GString *text;
} Merge;

static Merge merge_new(void)
{
    return (Merge){g_ptr_array_new(), g_string_new("")};
}

static void merge_clear(Merge *merge)
{
    g_ptr_array_unref(merge->sources);
    g_string_free(merge->text, true);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Merge, merge_clear)

/* Returns whether the file was new to it. One that is missing gave the client nothing either. */
static bool merge_file(Merge *merge, const char *path)
{
    g_autofree char *contents = NULL;

    if (!path || g_ptr_array_find_with_equal_func(merge->sources, path, g_str_equal, NULL) ||
        !g_file_get_contents(path, &contents, NULL, NULL))
        return false;
    g_ptr_array_add(merge->sources, (char *)path);
    g_string_append(merge->text, contents);
    g_string_append_c(merge->text, '\n');
    return true;
}

static bool merge_save(const Merge *merge, const char *path, GError **error)
{
    return files_update(path, (Text){merge->text->str, merge->text->len}, error);
}

/*
 * Files built on inherited ones are named after those, so that overlapping commands with different
 * environments never change each other's.
 */
static Trust name_files(const char *state, const GString *inherited)
{
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, inherited->str, -1);
    g_autofree char *stem = inherited->len > 0 ? g_strdup_printf("%s/trust-%.12s", state, digest)
                                               : g_strdup_printf("%s/trust", state);

    return (Trust){g_strconcat(stem, ".pem", NULL), g_strconcat(stem, ".wgetrc", NULL)};
}

bool trust_prepare(Trust *trust, const Config *config, const char *authority, GError **error)
{
    g_auto(Merge) bundle = merge_new();
    g_auto(Merge) wgetrc = merge_new();
    g_autoptr(GString) inherited = g_string_new("");
    g_auto(Trust) plain = name_files(config->state, inherited);

    merge_file(&bundle, curl_version_info(CURLVERSION_NOW)->cainfo);
    merge_file(&bundle, config->upstream_ca); /* for the hosts that are tunnelled */
    for (const char *const *name = trust_bundle_variables; *name; name++) {
        const char *path = g_getenv(*name);

        if (g_strcmp0(path, plain.bundle) != 0 && merge_file(&bundle, path))
            g_string_append_printf(inherited, "%s\n", path);
    }

    const char *settings = g_getenv(TRUST_WGETRC_VARIABLE);
    if (g_strcmp0(settings, plain.wgetrc) != 0 && merge_file(&wgetrc, settings))
        g_string_append(inherited, settings);
    else
        merge_file(&wgetrc, "/etc/wgetrc");

    *trust = name_files(config->state, inherited);
    g_string_append(bundle.text, authority);
    g_string_append_printf(wgetrc.text, "ca_certificate = %s\n", trust->bundle);
    return merge_save(&bundle, trust->bundle, error) && merge_save(&wgetrc, trust->wgetrc, error);
}

void trust_clear(Trust *trust)
{
    g_free(trust->bundle);
    g_free(trust->wgetrc);
}
