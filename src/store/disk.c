#include "store/disk.h"

#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READERS = 8 };

typedef struct {
    _Alignas(64) GMutex lock;
    Db *db; /* opened when first needed */
} Reader;

struct Disk {
    Reader readers[READERS];
    char *path, *bodies;
    DbMode mode;
    atomic_bool enabled, damaged;
};

Disk *disk_new(const char *state, DbMode mode)
{
    Disk *disk = g_aligned_alloc0(1, sizeof *disk, _Alignof(Disk));

    for (int i = 0; i < READERS; i++)
        g_mutex_init(&disk->readers[i].lock);
    disk->path = g_build_filename(state, "cache.db", NULL);
    disk->bodies = g_build_filename(state, "bodies", NULL);
    disk->mode = mode;
    return disk;
}

void disk_free(Disk *disk)
{
    disk_enable(disk, false);
    for (int i = 0; i < READERS; i++)
        g_mutex_clear(&disk->readers[i].lock);
    g_free(disk->path);
    g_free(disk->bodies);
    g_aligned_free(disk);
}

const char *disk_path(const Disk *disk)
{
    return disk->path;
}

void disk_enable(Disk *disk, bool enabled)
{
    disk->enabled = enabled;
    if (enabled)
        return;
    for (Reader *reader = disk->readers; reader < disk->readers + READERS; reader++) {
        g_mutex_lock(&reader->lock);
        g_clear_pointer(&reader->db, db_close);
        g_mutex_unlock(&reader->lock);
    }
    disk->damaged = false;
}

/* The first that is free, so that no more connections are opened than are needed at once. */
static Reader *take_reader(Disk *disk, GError **error)
{
    Reader *reader = disk->readers;

    while (reader < disk->readers + READERS && !g_mutex_trylock(&reader->lock))
        reader++;
    if (reader == disk->readers + READERS) {
        reader = &disk->readers[g_random_int_range(0, READERS)];
        g_mutex_lock(&reader->lock);
    }
    if (!reader->db && disk->enabled)
        reader->db = copies_open_for_reading(disk->path, disk->mode, error);
    return reader;
}

static void return_reader(Disk *disk, Reader *reader, const GError *failure)
{
    if (g_error_matches(failure, WEIR_ERROR, ERROR_DAMAGED))
        disk->damaged = true;
    g_mutex_unlock(&reader->lock);
}

bool disk_choose(Disk *disk, Choice *choice, Entry **entry, int64_t *damaged, GError **error)
{
    GError *failure = NULL;
    Reader *reader = take_reader(disk, &failure);

    if (reader->db)
        copies_choose(reader->db, choice, entry, damaged, &failure);
    return_reader(disk, reader, failure);
    if (!failure)
        return true;
    g_propagate_error(error, failure);
    return false;
}

void disk_list(Disk *disk, unsigned limit, GPtrArray *listings)
{
    g_autoptr(GError) failure = NULL;
    Reader *reader = take_reader(disk, &failure);

    if (reader->db)
        copies_list(reader->db, limit, listings, &failure);
    return_reader(disk, reader, failure);
}

bool disk_is_damaged(Disk *disk)
{
    return disk->damaged;
}

static char *body_path(const Disk *disk, int64_t id)
{
    return g_strdup_printf("%s/%" G_GINT64_FORMAT, disk->bodies, id);
}

Spool *disk_load_body(Disk *disk, int64_t id, const BodyProof *proof, GError **error)
{
    g_autofree char *path = body_path(disk, id);
    Spill *spill = spill_load(path, proof->veil, proof->size, proof->digest, error);

    return spill ? spool_of_spill(spill, proof->size) : NULL;
}

bool disk_save_body(Disk *disk, const Change *put, GError **error)
{
    g_autofree char *path = body_path(disk, put->label.id);
    Spool *body = put->entry->body;

    mkdir(disk->bodies, 0700);
    if (spool_spill(body))
        return spill_save(spool_spill(body), path, error);

    g_autoptr(Spill) spill = spill_new(put->record.veil, error);
    return spill && spill_append(spill, spool_memory(body), (size_t)spool_size(body), error) &&
           spill_save(spill, path, error);
}

void disk_delete_body(Disk *disk, int64_t id)
{
    g_autofree char *path = body_path(disk, id);

    unlink(path);
}

void disk_keep_bodies(Disk *disk, const GArray *rows)
{
    g_autoptr(GHashTable) kept = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GDir) folder = g_dir_open(disk->bodies, 0, NULL);
    const char *name;

    for (unsigned i = 0; i < rows->len; i++)
        g_hash_table_add(kept, &g_array_index(rows, Row, i).id);
    while (folder && (name = g_dir_read_name(folder))) {
        int64_t id = g_ascii_strtoll(name, NULL, 10);
        if (!g_hash_table_contains(kept, &id))
            disk_delete_body(disk, id);
    }
}
