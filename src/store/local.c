#include "store/local.h"

#include "policy/redaction.h"
#include "store/seal.h"

enum { VERIFIERS = 2 };

struct Local {
    Courier *courier;
    Memory *memory;
    Disk *disk;
    Archive *archive;
    Writer *writer;
    int64_t last_id;
    GThreadPool *verifiers;
    GHashTable *checks; /* by id */
};

typedef struct {
    const Lookup *lookup;
    Loaded done;
    void *data;
} Load;

/* The verifying of a body in a file, and the loads that wait for it. */
typedef struct {
    Local *local;
    int64_t id;
    Tag url;
    BodyProof proof;
    Spool *body; /* the result, or NULL */
    GError *error;
    GArray *loads;
} Check;

Local *local_open(Courier *courier, const char *state, CacheBounds bounds, ChangeSink sink,
                  void *data, GError **error)
{
    Local *local = g_new0(Local, 1);

    local->courier = courier;
    local->memory = memory_new();
    local->disk = disk_new(state, DB_OWN);
    local->checks = g_hash_table_new(g_int64_hash, g_int64_equal);
    local->archive = archive_open(local->disk, local->memory, &local->last_id, error);
    if (!local->archive) {
        local_free(local);
        return NULL;
    }
    local_set_bounds(local, bounds);
    local->writer = writer_new(local->archive, local->memory, sink, data);
    return local;
}

void local_set_bounds(Local *local, CacheBounds bounds)
{
    memory_set_bound(local->memory, bounds.memory);
    archive_set_bound(local->archive, bounds.disk);
    if (local->writer)
        writer_wake(local->writer);
}

void local_finish(Local *local)
{
    if (local->verifiers)
        g_thread_pool_free(g_steal_pointer(&local->verifiers), FALSE, TRUE);
    g_clear_pointer(&local->writer, writer_free);
}

void local_free(Local *local)
{
    g_clear_pointer(&local->archive, archive_close);
    g_hash_table_unref(local->checks);
    disk_free(local->disk);
    memory_free(local->memory);
    g_free(local);
}

static void drop_damaged(Local *local, Tag url, int64_t id)
{
    writer_submit(local->writer, change_new(CHANGE_DROP, url, id));
}

/* If the copy is on disk with its body in a file that is not `checked`, only `choice` has it. */
static Found find_on_disk(Local *local, Choice *choice, Glance glance, const Check *checked)
{
    Entry *entry = NULL;
    int64_t damaged = 0;

    if (!disk_choose(local->disk, choice, &entry, &damaged, NULL) && disk_is_damaged(local->disk))
        writer_wake(local->writer);
    if (damaged)
        drop_damaged(local, tag_of(choice->lookup->key.url), damaged);
    if (choice->plain && checked && checked->id == choice->label.id) {
        if (checked->body)
            entry = choice_entry(choice, checked->body);
        else
            choice_clear(choice);
    }
    if (!entry)
        return (Found){.other_variants = choice->other_variants && !choice->plain};

    Found found = {.entry = entry, .freshness = choice->freshness};
    memory_admit(local->memory, choice->lookup, &choice->label, found, glance);
    return found;
}

static void check_free(void *data)
{
    Check *check = data;

    g_clear_pointer(&check->body, spool_unref);
    g_clear_error(&check->error);
    g_array_unref(check->loads);
    g_free(check);
}

static void continue_load(Local *local, Load load, const Check *checked);

static void on_checked(void *data)
{
    Check *check = data;
    Local *local = check->local;

    g_hash_table_remove(local->checks, &check->id);
    if (g_error_matches(check->error, WEIR_ERROR, ERROR_DAMAGED))
        drop_damaged(local, check->url, check->id);
    for (unsigned i = 0; i < check->loads->len; i++)
        continue_load(local, g_array_index(check->loads, Load, i), check);
}

static void verify(void *data, void *owner)
{
    Check *check = data;
    Local *local = owner;

    check->body = disk_load_body(local->disk, check->id, &check->proof, &check->error);
    courier_post(local->courier, on_checked, check, check_free);
}

static Check *check_of(Local *local, const Choice *choice)
{
    Check *check = g_hash_table_lookup(local->checks, &choice->label.id);

    if (check)
        return check;
    check = g_new(Check, 1);
    *check = (Check){.local = local,
                     .id = choice->label.id,
                     .url = choice->label.url,
                     .proof = choice->proof,
                     .loads = g_array_new(FALSE, FALSE, sizeof(Load))};
    g_hash_table_insert(local->checks, &check->id, check);
    if (!local->verifiers)
        local->verifiers = g_thread_pool_new(verify, local, VERIFIERS, TRUE, NULL);
    g_thread_pool_push(local->verifiers, check, NULL);
    return check;
}

/* Sets `pending`, if that is given, when the copy has first to be verified. */
static Found find(Local *local, const Lookup *lookup, const Check *checked, Check **pending)
{
    Glance glance;
    Found found = memory_find(local->memory, lookup, &glance);

    if (G_LIKELY(found.entry) || glance.barred)
        return found;

    g_auto(Choice) choice = {.lookup = lookup, .other_variants = found.other_variants};
    found = find_on_disk(local, &choice, glance, checked);
    if (pending && !found.entry && choice.plain)
        *pending = check_of(local, &choice);
    return found;
}

Found local_find(Local *local, const Lookup *lookup)
{
    return find(local, lookup, NULL, NULL);
}

/* It starts again after each wait, and so takes in all that has changed meanwhile. */
static void continue_load(Local *local, Load load, const Check *checked)
{
    Check *pending = NULL;
    Found found = find(local, load.lookup, checked, &pending);

    if (pending)
        g_array_append_val(pending->loads, load);
    else
        load.done(found, load.data);
}

void local_load(Local *local, const Lookup *lookup, Loaded done, void *data)
{
    continue_load(local, (Load){lookup, done, data}, NULL);
}

static Label label_for(const Lookup *lookup, int64_t id)
{
    const Request *request = lookup->request;
    Label label = {.id = id,
                   .url = tag_of(lookup->key.url),
                   .name = redaction_url(&request->url, &lookup->route->settings)};

    if (!request_is(request, "GET") && !request_is(request, "HEAD"))
        label.parent = tag_of(key_of_url(lookup->secret, &request->url, lookup->route));
    return label;
}

void local_put(Local *local, const Lookup *lookup, Change *put)
{
    Entry *entry = put->entry;
    Found found = {entry, freshness_of(&entry->copy, &lookup->route->settings), false};

    put->label = label_for(lookup, ++local->last_id);
    put->secret = lookup->secret;
    put->credentials = seal_credentials(lookup, false);
    put->expires = wall_add(entry->copy.sent.wall, found.freshness.lifetime);
    put->replaced = g_array_new(FALSE, FALSE, sizeof(int64_t));

    put->keyed_credentials = put->credentials->len > 0 ? seal_credentials(lookup, true)
                                                       : g_ptr_array_ref(put->credentials);

    put->echo = spool_echo(entry->body);
    if (lookup->request->body_size > 0) /* no search could know a key from the request's body */
        put->echo = MAX(put->echo, ECHO_KEYED);
    /* A revalidation may reuse the body before it is searched, so assume the worst till then. */
    if (put->credentials->len > put->keyed_credentials->len)
        spool_set_echo(entry->body, ECHO_ANY);
    else if (put->credentials->len > 0)
        spool_set_echo(entry->body, MAX(put->echo, ECHO_KEYED));

    memory_put(local->memory, lookup, &put->label, found, put->replaced);
    writer_submit(local->writer, put);
}

void local_remove(Local *local, Change *removal)
{
    removal->label.id = local->last_id;
    if (removal->kind == CHANGE_FORGET)
        memory_bar(local->memory, removal->label.url); /* until the writer is through with it */
    writer_submit(local->writer, removal);
}

CacheUsage local_usage(Local *local)
{
    CacheUsage usage;

    archive_usage(local->archive, &usage);
    memory_usage(local->memory, &usage);
    return usage;
}

static void listing_free(void *listing)
{
    g_free(((Listing *)listing)->url);
    g_free(listing);
}

GPtrArray *local_recent(Local *local, unsigned limit)
{
    GPtrArray *listings = g_ptr_array_new_with_free_func(listing_free);

    disk_list(local->disk, limit, listings);
    return listings;
}
