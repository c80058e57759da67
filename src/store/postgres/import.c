#include "store/postgres/import.h"

#include "store/postgres/shared.h"
#include "sys/clock.h"

/* Ages that have been through the database differ a little even for one and the same copy. */
#define SAME_COPY span_millis(10)

/* Its steps alternate between the loop's thread, which alone uses the lookup, and the session's. */
typedef struct {
    Importer *importer;
    Loaded done;
    void *data;
    Choice choice;
    Tag url;
    Span local_age; /* at `asked` */
    Moment asked;
    PGresult *offers;
    Spool *body; /* NULL if it could not be had */
} Import;

static void import_free(void *data)
{
    Import *import = data;

    choice_clear(&import->choice);
    PQclear(import->offers);
    g_clear_pointer(&import->body, spool_unref);
    g_free(import);
}

void importer_init(Importer *importer, Postgres *postgres, Session *session, Courier *courier,
                   Local *local)
{
    *importer = (Importer){.postgres = postgres,
                           .session = session,
                           .courier = courier,
                           .local = local,
                           .removals = g_hash_table_new(NULL, NULL),
                           .imports = g_hash_table_new_full(NULL, NULL, import_free, NULL)};
}

void importer_clear(Importer *importer)
{
    g_hash_table_unref(importer->removals);
    g_hash_table_unref(importer->imports);
}

static void finish(Found found, void *data)
{
    Import *import = data;
    Loaded done = import->done;
    void *caller = import->data;

    g_hash_table_remove(import->importer->imports, import);
    done(found, caller);
}

/* The local cache has the last word, and so all that happened meanwhile is taken in. */
static void look_again(Import *import)
{
    local_load(import->importer->local, import->choice.lookup, finish, import);
}

static gboolean removes(void *key, void *value G_GNUC_UNUSED, void *data)
{
    const Change *removal = key;
    const Label *label = data;

    return removal->filter ? filter_selects(removal->filter, label)
                           : removal->label.url == label->url;
}

static bool is_overtaken(Import *import)
{
    Importer *importer = import->importer;
    g_autoptr(Entry) local = local_find(importer->local, import->choice.lookup).entry;
    Moment now = clock_moment();

    return g_hash_table_find(importer->removals, removes, &import->choice.label) ||
           (local &&
            moment_age(local->copy.sent, now).us < moment_age(import->choice.copy.sent, now).us);
}

static void on_body(void *data)
{
    Import *import = data;

    if (import->body && !is_overtaken(import)) {
        Change *put = change_new(CHANGE_PUT, 0, 0);

        put->entry = choice_entry(&import->choice, import->body);
        put->from_elsewhere = true;
        local_put(import->importer->local, import->choice.lookup, put);
    }
    look_again(import);
}

static bool append_piece(Import *import, GError **error)
{
    int64_t offset = spool_size(import->body);
    g_autoptr(PGresult) rows =
        shared_piece(import->importer->postgres, import->choice.label.id, offset, error);

    if (PQntuples(rows) == 0)
        return false;

    Text piece = postgres_bytes(rows, 0, 0);
    veil_apply(&import->choice.proof.veil, offset, (char *)piece.data, piece.size);
    return (piece.size > 0 || import->choice.proof.size == 0) &&
           spool_append(import->body, piece.data, piece.size, error);
}

static bool download(void *data)
{
    Import *import = data;
    const BodyProof *proof = &import->choice.proof;
    g_autoptr(GError) error = NULL;
    bool sound = append_piece(import, &error);

    if (sound && spool_size(import->body) < proof->size)
        return true;
    if (error)
        session_note(import->importer->session, error);
    spool_finish(import->body);
    if (!sound || !digest_equal(spool_digest(import->body), proof->digest))
        g_clear_pointer(&import->body, spool_unref);
    courier_post(import->importer->courier, on_body, import, NULL);
    return false;
}

/* Dates a copy by this machine's clocks. */
static void redate(Copy *copy, Moment now, Span age)
{
    Moment sent = {{now.wall.us - age.us}, span_subtract(now.uptime, age), now.boot};

    if (copy->rechecking_since.us)
        copy->rechecking_since =
            wall_add(copy->rechecking_since, wall_since(sent.wall, copy->sent.wall));
    copy->sent = sent;
}

/* Freshness depends on the date, but which requests a copy suits does not. */
static bool choose(Import *import)
{
    for (int row = 0; row < PQntuples(import->offers); row++) {
        Offer offer = shared_offer(import->offers, row);

        if (span_add(offer.age, SAME_COPY).us >= import->local_age.us)
            return false;
        if (choice_consider(&import->choice, &offer.label, offer.head) == RECORD_CHOSEN) {
            redate(&import->choice.copy, import->asked, offer.age);
            return import->choice.proof.size <= import->importer->max_object;
        }
    }
    return false;
}

static void on_offers(void *data)
{
    Import *import = data;

    if (!choose(import)) {
        look_again(import);
        return;
    }
    import->body = spool_new();
    if (!import->choice.proof.veil.on)
        spool_allow_plain(import->body);
    session_submit(import->importer->session, download, import);
}

/* The time is read before the database's, so that delay makes a copy seem older, never younger. */
static bool ask(void *data)
{
    Import *import = data;
    g_autoptr(GError) error = NULL;
    Moment now = clock_moment();

    import->local_age = span_add(import->local_age, moment_age(import->asked, now));
    import->asked = now;
    import->offers = shared_offers(import->importer->postgres, import->url, &error);
    if (error)
        session_note(import->importer->session, error);
    courier_post(import->importer->courier, on_offers, import, NULL);
    return false;
}

static void on_local(Found found, void *data)
{
    Import *import = data;
    Entry *entry = found.entry;

    import->asked = clock_moment();
    if (!session_is_up(import->importer->session) ||
        (entry &&
         freshness_reuse(&entry->copy, &found.freshness, import->choice.lookup, import->asked)
                 .kind == REUSE_FRESH)) {
        finish(found, import);
        return;
    }
    import->local_age = entry ? moment_age(entry->copy.sent, import->asked) : SPAN_FOREVER;
    g_clear_pointer(&entry, entry_unref);
    session_submit(import->importer->session, ask, import);
}

void importer_load(Importer *importer, const Lookup *lookup, Loaded done, void *data)
{
    Import *import = g_new(Import, 1);

    *import = (Import){.importer = importer,
                       .done = done,
                       .data = data,
                       .choice = {.lookup = lookup},
                       .url = tag_of(lookup->key.url)};
    g_hash_table_add(importer->imports, import);
    local_load(importer->local, lookup, on_local, import);
}
