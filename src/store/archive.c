#include "store/archive.h"

#include "base/log.h"
#include "sys/clock.h"

#include <stdatomic.h>

enum { SMALLEST_LOG = 64 << 10, LARGEST_LOG = 16 << 20, LARGEST_BATCH = 2 << 20 };

struct Archive {
    Disk *disk;
    Memory *memory;
    Db *db; /* NULL while it cannot be opened */
    bool surveyed, evicting, failing;
    int64_t log_size; /* that the connection has been set to */
    int64_t file_bytes;
    atomic_int_least64_t bound, entries, bytes;
};

static GArray *rows_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(Row));
}

static int64_t file_size(int64_t body_size)
{
    return body_size > SPOOL_MEMORY_LIMIT ? MIN(body_size, INT64_MAX >> 20) : 0;
}

static int64_t log_size(Archive *archive)
{
    return CLAMP(archive->bound / 32, SMALLEST_LOG, LARGEST_LOG);
}

/* What the copies may take. The log is checkpointed at its size, and may be a batch past it. */
static int64_t budget(Archive *archive)
{
    return MAX(archive->bound - 2 * log_size(archive), 0);
}

/* Eviction starts short of the budget, so that the next batch finds free pages to use. */
static int64_t high_mark(Archive *archive)
{
    return MAX(budget(archive) - log_size(archive), 0);
}

int64_t archive_batch_size(Archive *archive)
{
    return MIN(log_size(archive) / 2, LARGEST_BATCH);
}

static bool open_file(Archive *archive, GError **error)
{
    if (!archive->db) {
        archive->db = copies_open_for_writing(disk_path(archive->disk), error);
        archive->surveyed = false;
        archive->log_size = 0;
        disk_enable(archive->disk, archive->db != NULL);
    }
    return archive->db != NULL;
}

static void close_file(Archive *archive)
{
    disk_enable(archive->disk, false);
    g_clear_pointer(&archive->db, db_close);
}

static void start_afresh(Archive *archive)
{
    g_autoptr(GArray) none = rows_new();

    if (archive->db)
        sqlite3_db_config(db_handle(archive->db), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    close_file(archive);
    db_delete(disk_path(archive->disk));
    disk_keep_bodies(archive->disk, none);
    memory_unsave_all(archive->memory);
    archive->file_bytes = 0;
    archive->entries = 0;
    archive->bytes = 0;
    open_file(archive, NULL);
}

static bool is_damage(const GError *error)
{
    return error->code == ERROR_DAMAGED;
}

static void recover(Archive *archive, const GError *error)
{
    if (archive->db)
        db_rollback(archive->db);
    if (is_damage(error)) {
        log_line("cache: %s; starting a new cache.db, which costs only copies", error->message);
        start_afresh(archive);
    } else if (!archive->failing) {
        log_line("cache: %s; new copies are kept in memory only, for now", error->message);
        archive->failing = true;
    }
}

Archive *archive_open(Disk *disk, Memory *memory, int64_t *last_id, GError **error)
{
    Archive *archive = g_new0(Archive, 1);
    g_autoptr(GError) failure = NULL;
    int64_t stored = 0;

    archive->disk = disk;
    archive->memory = memory;
    if (!open_file(archive, &failure) || !copies_last_id(archive->db, &stored, &failure)) {
        if (failure->code == ERROR_TOO_NEW) {
            g_propagate_error(error, g_steal_pointer(&failure));
            archive_close(archive);
            return NULL;
        }
        recover(archive, failure);
        stored = 0;
    }
    /* The clock stands in for a file that can be opened only later. */
    *last_id = MAX(stored, clock_wall().us);
    return archive;
}

void archive_close(Archive *archive)
{
    close_file(archive);
    g_free(archive);
}

void archive_set_bound(Archive *archive, int64_t bytes)
{
    archive->bound = bytes;
}

void archive_usage(Archive *archive, CacheUsage *usage)
{
    usage->entries = archive->entries;
    usage->bytes = archive->bytes;
}

/* Counts what an earlier run left, and deletes the bodies that it left without a row. */
static bool survey(Archive *archive, GError **error)
{
    g_autoptr(GArray) rows = rows_new();
    int64_t count;

    if (!copies_count(archive->db, &count, error) || !copies_in_files(archive->db, rows, error))
        return false;
    archive->entries = count;
    archive->file_bytes = 0;
    for (unsigned i = 0; i < rows->len; i++)
        archive->file_bytes += file_size(g_array_index(rows, Row, i).size);
    disk_keep_bodies(archive->disk, rows);
    archive->surveyed = true;
    return true;
}

static bool size_log(Archive *archive, GError **error)
{
    int64_t size = log_size(archive);
    g_autofree char *sql = g_strdup_printf("PRAGMA wal_autocheckpoint = %" G_GINT64_FORMAT
                                           "; PRAGMA journal_size_limit = %" G_GINT64_FORMAT,
                                           size / COPIES_PAGE_SIZE, size + size / 2);

    archive->log_size = size;
    return db_script(archive->db, sql, error);
}

static bool get_ready(Archive *archive, GError **error)
{
    int moved = 0;

    if (!open_file(archive, error))
        return false;
    /* SQLite would go on committing to a file that has been deleted. */
    sqlite3_file_control(db_handle(archive->db), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    if (moved || disk_is_damaged(archive->disk))
        return error_set(error, ERROR_DAMAGED, "%s %s", disk_path(archive->disk),
                         moved ? "was removed" : "is damaged");
    return (archive->surveyed || survey(archive, error)) &&
           (archive->log_size == log_size(archive) || size_log(archive, error));
}

/* Brings the totals, the files and the memory table into line with a commit that removed rows. */
static void follow(Archive *archive, const GArray *removed, void (*tell)(Memory *, Tag, int64_t))
{
    for (unsigned i = 0; i < removed->len; i++) {
        const Row *row = &g_array_index(removed, Row, i);

        tell(archive->memory, row->url, row->id);
        archive->entries--;
        archive->file_bytes -= file_size(row->size);
        if (file_size(row->size) > 0)
            disk_delete_body(archive->disk, row->id);
    }
}

static bool remove_rows(Archive *archive, const GArray *rows, void (*tell)(Memory *, Tag, int64_t),
                        GError **error)
{
    if (!db_run(archive->db, "BEGIN", NULL, error))
        return false;
    for (unsigned i = 0; i < rows->len; i++)
        if (!copies_delete(archive->db, g_array_index(rows, Row, i).id, error))
            return false;
    if (!db_run(archive->db, "COMMIT", NULL, error))
        return false;
    follow(archive, rows, tell);
    return true;
}

static bool displaces(const Change *change, const Row *row, unsigned newer_kept)
{
    if (change->kind != CHANGE_PUT)
        return change->kind == CHANGE_FORGET || row->id == change->label.id;
    for (unsigned i = 0; i < change->replaced->len; i++)
        if (g_array_index(change->replaced, int64_t, i) == row->id)
            return true;
    return row->variant == tag_of_variant(&change->entry->copy) ||
           newer_kept + 1 >= CACHE_VARIANT_LIMIT;
}

static bool remove_displaced(Db *db, const Change *change, GArray *removed, GError **error)
{
    g_autoptr(GArray) rows = rows_new();
    unsigned kept = 0;

    if (!copies_of_url(db, change->label.url, rows, error))
        return false;
    for (unsigned i = 0; i < rows->len; i++) {
        const Row *row = &g_array_index(rows, Row, i);

        if (!displaces(change, row, kept)) {
            kept++;
            continue;
        }
        if (!copies_delete(db, row->id, error))
            return false;
        g_array_append_vals(removed, row, 1);
        /* Said only here: a reader also misses the file of a copy that has just been removed. */
        if (change->kind == CHANGE_DROP)
            log_line("cache: a stored copy is damaged, and will be fetched again");
    }
    return true;
}

static bool insert(Archive *archive, Change *put, GError **error)
{
    Spool *spool = put->entry->body;
    bool bulky = change_is_bulky(put);

    if (spool_size(spool) >= high_mark(archive))
        return true;

    g_autoptr(GBytes) body = record_body(&put->record, spool, 0, bulky ? 0 : spool_size(spool));
    if (!body)
        return true;
    if (bulky && !disk_save_body(archive->disk, put, error))
        return false;
    put->saved = true;
    return copies_insert(archive->db, put, text_of_bytes(body), error);
}

static bool apply(Archive *archive, const GQueue *changes, bool with_puts, GArray *removed,
                  GError **error)
{
    if (!get_ready(archive, error) || !db_run(archive->db, "BEGIN", NULL, error))
        return false;
    for (GList *link = changes->head; link; link = link->next) {
        Change *change = link->data;
        bool is_put = change->kind == CHANGE_PUT;

        if (is_put && !(with_puts && change->record.head))
            continue;
        if (!remove_displaced(archive->db, change, removed, error) ||
            (is_put && !insert(archive, change, error)))
            return false;
    }
    return db_run(archive->db, "COMMIT", NULL, error);
}

static bool commit(Archive *archive, const GQueue *changes, bool with_puts, GError **error)
{
    g_autoptr(GArray) removed = rows_new();
    bool committed = apply(archive, changes, with_puts, removed, error);

    for (GList *link = changes->head; link; link = link->next) {
        Change *change = link->data;

        if (change->saved && committed) {
            archive->entries++;
            archive->file_bytes += file_size(spool_size(change->entry->body));
            archive->failing = false;
        } else if (change->saved) {
            change->saved = false;
            disk_delete_body(archive->disk, change->label.id);
        }
    }
    if (committed)
        follow(archive, removed, memory_drop);
    return committed;
}

static void checkpoint(Archive *archive)
{
    if (archive->db)
        sqlite3_wal_checkpoint_v2(db_handle(archive->db), NULL, SQLITE_CHECKPOINT_RESTART, NULL,
                                  NULL);
}

static int compare_kind(const void *change, const void *kind)
{
    return ((const Change *)change)->kind != *(const ChangeKind *)kind;
}

void archive_write(Archive *archive, const GQueue *changes)
{
    g_autoptr(GError) error = NULL;

    /* On a full disk, a checkpoint lets the log be written over from its start. */
    for (int attempt = 0; attempt < 2; attempt++) {
        if (commit(archive, changes, true, &error))
            return;
        recover(archive, error);
        g_clear_error(&error);
        checkpoint(archive);
    }
    if (g_list_find_custom(changes->head, &(ChangeKind){CHANGE_FORGET}, compare_kind) &&
        !commit(archive, changes, false, &error)) {
        log_line("cache: %s; starting a new cache.db, as an outdated copy cannot be removed",
                 error->message);
        start_afresh(archive);
    }
}

bool archive_start_purge(Archive *archive, Change *purge)
{
    bool everything = filter_selects_all(purge->filter);

    if (everything) {
        /* With the readers out first, none can bring a copy back into memory. */
        get_ready(archive, NULL);
        disk_enable(archive->disk, false);
    }
    purge->count = memory_purge(archive->memory, purge->filter, purge->label.id);
    if (everything) {
        purge->count += archive->entries;
        start_afresh(archive);
    }
    return !everything;
}

bool archive_continue_purge(Archive *archive, Change *purge)
{
    g_autoptr(GArray) rows = rows_new();

    if (get_ready(archive, &purge->error) &&
        copies_to_purge(archive->db, purge, rows, &purge->error) &&
        remove_rows(archive, rows, memory_drop, &purge->error)) {
        purge->count += rows->len;
        return purge->cursor < purge->label.id;
    }
    recover(archive, purge->error);
    if (is_damage(purge->error))
        g_clear_error(&purge->error);
    purge->count += memory_purge(archive->memory, purge->filter, purge->label.id);
    return false;
}

static bool evict(Archive *archive, int64_t excess, GError **error)
{
    g_autoptr(GArray) rows = rows_new();

    if (!copies_to_evict(archive->db, clock_wall(), excess, rows, error))
        return false;
    archive->evicting = rows->len > 0;
    return remove_rows(archive, rows, memory_unsave, error);
}

/* Gives free pages back to the file system, which takes effect at the checkpoint. */
static bool shrink(Archive *archive, int64_t pages, GError **error)
{
    g_autofree char *sql = g_strdup_printf("PRAGMA incremental_vacuum(%" G_GINT64_FORMAT ")",
                                           MIN(pages, log_size(archive) / COPIES_PAGE_SIZE / 4));

    if (!db_script(archive->db, sql, error))
        return false;
    checkpoint(archive);
    return true;
}

static bool tend(Archive *archive, bool *more, GError **error)
{
    int64_t pages, spare, low_mark = high_mark(archive) - high_mark(archive) / 100;

    if (!get_ready(archive, error) ||
        !db_get_int(archive->db, "PRAGMA page_count", NULL, &pages, error) ||
        !db_get_int(archive->db, "PRAGMA freelist_count", NULL, &spare, error))
        return false;

    int64_t used = (pages - spare) * COPIES_PAGE_SIZE + archive->file_bytes;
    archive->bytes = archive->entries > 0 ? used : 0;
    archive->evicting = used > (archive->evicting ? low_mark : high_mark(archive));
    if (archive->evicting && !evict(archive, used - low_mark, error))
        return false;
    *more = archive->evicting;
    if (*more || spare == 0 || used + spare * COPIES_PAGE_SIZE <= budget(archive))
        return true;

    int64_t left;
    if (!shrink(archive, spare, error) ||
        !db_get_int(archive->db, "PRAGMA freelist_count", NULL, &left, error))
        return false;
    *more = left < spare;
    return true;
}

bool archive_tend(Archive *archive)
{
    g_autoptr(GError) error = NULL;
    bool more = false;

    if (tend(archive, &more, &error))
        return more;
    recover(archive, error);
    return false;
}
