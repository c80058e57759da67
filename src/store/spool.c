#include "store/spool.h"

#include "http/gzip.h"

#include <stdatomic.h>

enum { PIECE_SIZE = 32 << 10 };

typedef enum { STATE_OPEN, STATE_CLOSED, STATE_FINISHED, STATE_BROKEN } State;

typedef struct {
    int64_t offset;
    void (*wake)(void *data);
    void *data;
} Sleeper;

/* Only the writer changes a spool, under the lock. Once it is finished, readers need no lock. */
struct Spool {
    gatomicrefcount references;
    uint32_t capacity; /* of `data` if that is a block of its own, else 0 */
    _Atomic uint8_t state;
    bool plain, shows_last_byte;
    _Atomic uint8_t echo;
    GMutex lock;
    atomic_int_least64_t size;
    char *data;
    Spill *spill;
    GSList *sleepers;
    _Alignas(void *) char bytes[];
};

static atomic_size_t buffered_bytes;

static Spool *allocate(size_t extra, State state)
{
    Spool *spool = g_malloc(sizeof *spool + extra);

    *spool = (Spool){.state = state, .data = spool->bytes};
    g_atomic_ref_count_init(&spool->references);
    g_mutex_init(&spool->lock);
    return spool;
}

Spool *spool_new(void)
{
    return allocate(0, STATE_OPEN);
}

Spool *spool_with_annex(Text body, size_t annex_size, void **annex)
{
    Spool *spool = allocate(annex_size + body.size, STATE_FINISHED);

    *annex = spool->bytes;
    spool->data = spool->bytes + annex_size;
    spool->size = (int64_t)body.size;
    if (body.size > 0)
        memcpy(spool->data, body.data, body.size);
    return spool;
}

Spool *spool_of(const void *data, size_t size)
{
    return spool_with_annex((Text){data, size}, 0, &(void *){NULL});
}

Spool *spool_of_spill(Spill *spill, int64_t size)
{
    Spool *spool = allocate(0, STATE_FINISHED);

    spool->spill = spill;
    spool->size = size;
    return spool;
}

Spool *spool_ref(Spool *spool)
{
    g_atomic_ref_count_inc(&spool->references);
    return spool;
}

static void resize_buffer(Spool *spool, size_t capacity)
{
    spool->data = g_realloc(spool->capacity ? spool->data : NULL, capacity);
    buffered_bytes += capacity - spool->capacity;
    spool->capacity = (uint32_t)capacity;
}

void spool_unref(Spool *spool)
{
    if (!g_atomic_ref_count_dec(&spool->references))
        return;
    if (spool->capacity)
        resize_buffer(spool, 0);
    g_clear_pointer(&spool->spill, spill_free);
    g_slist_free_full(spool->sleepers, g_free);
    g_mutex_clear(&spool->lock);
    g_free(spool);
}

static int64_t readable_size(const Spool *spool)
{
    return spool->state == STATE_FINISHED || spool->shows_last_byte ? spool->size : spool->size - 1;
}

static bool must_wait(const Spool *spool, int64_t offset)
{
    return spool->state < STATE_FINISHED && offset >= readable_size(spool);
}

static void unlock_and_wake(Spool *spool)
{
    GSList *woken = NULL;

    for (GSList **link = &spool->sleepers; *link;) {
        GSList *node = *link;
        if (must_wait(spool, ((Sleeper *)node->data)->offset)) {
            link = &node->next;
        } else {
            *link = node->next;
            node->next = woken;
            woken = node;
        }
    }
    g_mutex_unlock(&spool->lock);
    for (GSList *node = woken; node; node = node->next) {
        Sleeper *sleeper = node->data;
        sleeper->wake(sleeper->data);
    }
    g_slist_free_full(woken, g_free);
}

void spool_allow_plain(Spool *spool)
{
    spool->plain = true;
}

void spool_release_last_byte(Spool *spool)
{
    g_mutex_lock(&spool->lock);
    spool->shows_last_byte = true;
    unlock_and_wake(spool);
}

static bool move_to_file(Spool *spool, GError **error)
{
    g_autoptr(Spill) spill = spill_new(spool->plain ? (Veil){0} : veil_new(), error);

    if (!spill || !spill_append(spill, spool->data, (size_t)spool->size, error))
        return false;
    g_mutex_lock(&spool->lock);
    spool->spill = g_steal_pointer(&spill);
    resize_buffer(spool, 0);
    g_mutex_unlock(&spool->lock);
    return true;
}

static bool make_room(Spool *spool, size_t total, GError **error)
{
    if (spool->spill || total <= spool->capacity)
        return true;
    if (total > SPOOL_MEMORY_LIMIT)
        return move_to_file(spool, error);
    /* A full disk is no reason to fail a body that memory can hold. */
    if (total > SPOOL_SMALL && buffered_bytes > SPOOLS_MEMORY_LIMIT && move_to_file(spool, NULL))
        return true;
    g_mutex_lock(&spool->lock);
    resize_buffer(spool, CLAMP(2 * (size_t)spool->capacity, total, SPOOL_MEMORY_LIMIT));
    g_mutex_unlock(&spool->lock);
    return true;
}

bool spool_append(Spool *spool, const void *data, size_t size, GError **error)
{
    g_assert(spool->state == STATE_OPEN);
    if (size == 0)
        return true;
    if (!make_room(spool, (size_t)spool->size + size, error))
        return false;
    if (!spool->spill)
        memcpy(spool->data + spool->size, data, size);
    else if (!spill_append(spool->spill, data, size, error))
        return false;
    g_mutex_lock(&spool->lock);
    spool->size += (int64_t)size;
    unlock_and_wake(spool);
    return true;
}

static void advance(Spool *spool, State state)
{
    if (spool->state >= STATE_FINISHED)
        return;
    if (spool->state == STATE_OPEN && spool->spill)
        spill_close(spool->spill);
    g_mutex_lock(&spool->lock);
    spool->state = state;
    unlock_and_wake(spool);
}

void spool_close(Spool *spool)
{
    advance(spool, STATE_CLOSED);
}

void spool_finish(Spool *spool)
{
    advance(spool, STATE_FINISHED);
}

void spool_break(Spool *spool)
{
    advance(spool, STATE_BROKEN);
}

bool spool_extract(Spool *spool, int64_t offset, void *buffer, size_t size)
{
    if (spool->spill)
        return spill_read(spool->spill, offset, buffer, size);
    if (size > 0)
        memcpy(buffer, spool->data + offset, size);
    return true;
}

ssize_t spool_read(Spool *spool, int64_t offset, void *buffer, size_t capacity)
{
    g_autoptr(GMutexLocker) locker =
        spool_is_finished(spool) ? NULL : g_mutex_locker_new(&spool->lock);
    int64_t left = readable_size(spool) - offset;

    if (must_wait(spool, offset))
        return SPOOL_WAIT;
    if (left <= 0)
        return spool->state == STATE_FINISHED ? SPOOL_END : SPOOL_BROKEN;

    size_t size = MIN((size_t)left, capacity);
    if (spool->spill) /* a file stays where it is, and the writer must not wait for the disk */
        g_clear_pointer(&locker, g_mutex_locker_free);
    return spool_extract(spool, offset, buffer, size) ? (ssize_t)size : SPOOL_BROKEN;
}

void spool_notify(Spool *spool, int64_t offset, void (*wake)(void *data), void *data)
{
    Sleeper sleeper = {offset, wake, data};

    g_mutex_lock(&spool->lock);
    bool waits = must_wait(spool, offset);
    if (waits)
        spool->sleepers = g_slist_prepend(spool->sleepers, g_memdup2(&sleeper, sizeof sleeper));
    g_mutex_unlock(&spool->lock);
    if (!waits)
        wake(data);
}

int64_t spool_size(Spool *spool)
{
    return spool->size;
}

bool spool_is_finished(Spool *spool)
{
    return spool->state == STATE_FINISHED;
}

static bool visit_decoded(Gunzip *decoder, Text input, bool (*visit)(Text, void *), void *data)
{
    char output[PIECE_SIZE];
    ssize_t size;

    while ((size = gunzip_decode(decoder, &input, output, sizeof output)) > 0)
        if (!visit((Text){output, (size_t)size}, data))
            return false;
    return size == 0;
}

bool spool_scan(Spool *spool, bool gunzip, bool (*visit)(Text piece, void *data), void *data)
{
    g_autoptr(Gunzip) decoder = gunzip && spool->size > 0 ? gunzip_new() : NULL;
    char buffer[PIECE_SIZE];

    for (int64_t offset = 0; offset < spool->size; offset += PIECE_SIZE) {
        Text piece = {buffer, (size_t)MIN(spool->size - offset, PIECE_SIZE)};
        if (!spool_extract(spool, offset, buffer, piece.size) ||
            !(decoder ? visit_decoded(decoder, piece, visit, data) : visit(piece, data)))
            return false;
    }
    return !decoder || gunzip_is_complete(decoder);
}

typedef struct {
    GString *bytes;
    size_t limit;
} Peek;

static bool collect(Text piece, void *data)
{
    Peek *peek = data;

    g_string_append_len(peek->bytes, piece.data,
                        (gssize)MIN(piece.size, peek->limit - peek->bytes->len));
    return peek->bytes->len < peek->limit;
}

GBytes *spool_peek(Spool *spool, bool gunzip, size_t limit)
{
    Peek peek = {g_string_new(NULL), limit};

    spool_scan(spool, gunzip, collect, &peek);
    return g_string_free_to_bytes(peek.bytes);
}

const void *spool_memory(const Spool *spool)
{
    return spool->spill ? NULL : spool->data;
}

int spool_file(const Spool *spool)
{
    return spool->spill && !spill_veil(spool->spill)->on ? spill_descriptor(spool->spill) : -1;
}

Digest spool_digest(const Spool *spool)
{
    return spool->spill ? spill_digest(spool->spill)
                        : digest_of(NULL, spool->data, (size_t)spool->size);
}

Spill *spool_spill(const Spool *spool)
{
    return spool->spill;
}

Echo spool_echo(const Spool *spool)
{
    return spool->echo;
}

void spool_set_echo(Spool *spool, Echo echo)
{
    spool->echo = (uint8_t)echo;
}

bool spool_is_shared(const Spool *spool)
{
    return !g_atomic_ref_count_compare((gatomicrefcount *)&spool->references, 1);
}
