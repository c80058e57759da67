#include "store/secret.h"

#include "base/log.h"
#include "store/veil.h"
#include "sys/files.h"

typedef struct {
    Secret secret;
    Digest checksum;
} Stored;

static char *path_in(const char *state)
{
    return g_build_filename(state, "cache.key", NULL);
}

Secret secret_new(void)
{
    Secret secret;

    G_STATIC_ASSERT(sizeof secret.bytes == VEIL_KEY_SIZE);
    memcpy(secret.bytes, veil_new().key, sizeof secret.bytes);
    return secret;
}

bool secret_load(const char *state, Secret *secret)
{
    g_autofree char *path = path_in(state);
    g_autofree char *contents = NULL;
    size_t size;
    Stored stored;

    if (!g_file_get_contents(path, &contents, &size, NULL) || size != sizeof stored)
        return false;
    memcpy(&stored, contents, sizeof stored);
    *secret = stored.secret;
    return digest_equal(stored.checksum, digest_of(NULL, secret, sizeof *secret));
}

void secret_save(const char *state, const Secret *secret)
{
    g_autofree char *path = path_in(state);
    g_autoptr(GError) error = NULL;
    Stored stored = {*secret, digest_of(NULL, secret, sizeof *secret)};

    if (!files_update(path, (Text){(const char *)&stored, sizeof stored}, &error))
        log_line("cache: %s; copies will not outlive this run", error->message);
}
