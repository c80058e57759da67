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
    g_autoptr(Spool) body = NULL;
    g_autoptr(GError) failure = NULL;
    int64_t damaged;

    disk_enable(disk, true);
    if (!disk_choose(disk, &choice, &body, &damaged, &failure) && failure->code == ERROR_TOO_NEW) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    if (choice.plain && !body)
        body = disk_load_body(disk, choice.label.id, &choice.proof, NULL);
    if (body)
        *found = (Found){choice_entry(&choice, body), choice.freshness, false};
    else
        found->other_variants = choice.other_variants;
    return true;
}
