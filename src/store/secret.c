#include "store/secret.h"

#include "base/log.h"
#include "sys/files.h"

#include <stdatomic.h>
#include <sys/random.h>

typedef struct Held Held;
struct Held {
    DigestKey key;
    Secret secret;
    Held *earlier;
};

struct Keyring {
    char *state;
    _Atomic(Held *) current;
};

typedef struct {
    Secret secret;
    Digest checksum;
} Stored;

static char *path_in(const char *state)
{
    return g_build_filename(state, "cache.key", NULL);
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

static void save(const char *state, const Secret *secret)
{
    g_autofree char *path = path_in(state);
    g_autoptr(GError) error = NULL;
    Stored stored = {*secret, digest_of(NULL, secret, sizeof *secret)};

    if (!files_update(path, (Text){(const char *)&stored, sizeof stored}, &error))
        log_line("cache: %s; copies will not outlive this run", error->message);
}

static void hold(Keyring *keyring, const Secret *secret)
{
    Held held = {digest_key(secret->bytes), *secret, keyring->current};

    keyring->current = g_memdup2(&held, sizeof held);
}

Keyring *keyring_open(const char *state)
{
    Keyring *keyring = g_new0(Keyring, 1);
    Secret secret;

    keyring->state = g_strdup(state);
    if (!secret_load(state, &secret)) {
        if (getentropy(&secret, sizeof secret) != 0)
            g_error("the system has no random numbers");
        save(state, &secret);
    }
    hold(keyring, &secret);
    return keyring;
}

void keyring_free(Keyring *keyring)
{
    for (Held *held = keyring->current, *earlier; held; held = earlier) {
        earlier = held->earlier;
        g_free(held);
    }
    g_free(keyring->state);
    g_free(keyring);
}

const DigestKey *keyring_key(const Keyring *keyring)
{
    return &atomic_load(&keyring->current)->key;
}

const Secret *keyring_secret(const Keyring *keyring)
{
    return &atomic_load(&keyring->current)->secret;
}

void keyring_adopt(Keyring *keyring, const Secret *secret)
{
    save(keyring->state, secret);
    hold(keyring, secret);
}
