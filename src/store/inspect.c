/* Looks into a state folder's cache from outside the proxy. */
#include "store/cache.h"
#include "store/disk.h"
#include "store/secret.h"

bool cache_inspect(const char *state, const Request *request, const Route *route, Found *found,
                   GError **error)
{
    Secret secret;

    *found = (Found){0};
    if (!secret_load(state, &secret))
        return true;

    DigestKey key = digest_key(secret.bytes);
    Lookup lookup = {request, route, &key, key_of(&key, request, route)};
    g_autoptr(Disk) disk = disk_new(state, DB_PEEK);
    g_auto(Choice) choice = {.lookup = &lookup};
    g_autoptr(GError) failure = NULL;
    int64_t damaged;

    disk_enable(disk, true);
    if (!disk_choose(disk, &choice, &found->entry, &damaged, &failure) &&
        failure->code == ERROR_TOO_NEW) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    if (choice.plain && !found->entry) {
        g_autoptr(Spool) body = disk_load_body(disk, choice.label.id, &choice.proof, NULL);
        found->entry = body ? choice_entry(&choice, body) : NULL;
    }
    found->freshness = choice.freshness;
    found->other_variants = !found->entry && choice.other_variants;
    return true;
}
