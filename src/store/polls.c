#include "store/polls.h"

#include "base/bytes.h"
#include "base/error.h"
#include "base/log.h"
#include "store/codec.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/rand.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FORMAT_VERSION = 1,
    INLINE_PARCEL_LIMIT = 256 << 10, /* sealing a larger one would hold up the loop */
};

/* Comes before a record. A file may go on past it with older bytes. */
typedef struct {
    uint32_t version, inverted_version; /* so that a flipped bit is damage, not a newer format */
    uint64_t size;
    Digest checksum;
} Preamble;

struct Polls {
    char *folder;
    Digest salt;
    DigestKey secret;
    GThreadPool *writer; /* of large parcels */
    bool failing;        /* and that has been logged */
};

typedef struct {
    int fd;
    Digest id;
    GBytes *head;
    Spool *body;
} Parcel;

Digest polls_random(void)
{
    Digest digest;

    if (RAND_bytes(digest.bytes, sizeof digest.bytes) != 1)
        g_error("the system gives no random numbers");
    return digest;
}

static char *path_of(const Polls *polls, uint64_t number, const char *kind)
{
    return g_strdup_printf("%s/%" G_GUINT64_FORMAT ".%s", polls->folder, number, kind);
}

static void drop(const Polls *polls, uint64_t number, const char *kind)
{
    g_autofree char *path = path_of(polls, number, kind);

    unlink(path);
}

static void note_failure(Polls *polls)
{
    if (!polls->failing)
        log_line("cannot write in %s: %s; polls go on, but may not survive a restart",
                 polls->folder, g_strerror(errno));
    polls->failing = true;
}

static int open_for_writing(Polls *polls, uint64_t number, const char *kind)
{
    g_autofree char *path = path_of(polls, number, kind);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    if (fd < 0 && errno == ENOENT && mkdir(polls->folder, 0700) == 0)
        fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        note_failure(polls);
    return fd;
}

/* On a local file only a lack of space makes a write short. */
static bool write_and_close(int fd, Text bytes)
{
    errno = ENOSPC;
    bool written = write(fd, bytes.data, bytes.size) == (ssize_t)bytes.size;
    int cause = errno;

    written = written && ftruncate(fd, (off_t)bytes.size) == 0;
    close(fd);
    errno = cause;
    return written;
}

void polls_save(Polls *polls, const PollRecord *record)
{
    g_autoptr(GBytes) bytes = poll_record_encode(record, polls->salt);
    size_t size = g_bytes_get_size(bytes);
    g_autofree Preamble *file = g_malloc(sizeof *file + size);

    memcpy(file + 1, g_bytes_get_data(bytes, NULL), size);
    *file = (Preamble){FORMAT_VERSION, ~(uint32_t)FORMAT_VERSION, size,
                       digest_of(NULL, file + 1, size)};

    int fd = open_for_writing(polls, record->number, "poll");
    if (fd < 0)
        return;
    if (write_and_close(fd, (Text){(const char *)file, sizeof *file + size}))
        polls->failing = false;
    else
        note_failure(polls);
}

void polls_remove(Polls *polls, uint64_t number)
{
    drop(polls, number, "poll");
    drop(polls, number, "body");
    drop(polls, number, "result");
}

static GBytes *read_file(const char *path, GError **error)
{
    char *contents;
    size_t size;

    return g_file_get_contents(path, &contents, &size, error) ? g_bytes_new_take(contents, size)
                                                              : NULL;
}

static GBytes *read_record(const char *path, GError **error)
{
    g_autoptr(GBytes) file = read_file(path, error);

    if (file == NULL)
        return NULL;

    size_t size;
    const Preamble *preamble = g_bytes_get_data(file, &size);
    bool versioned = size >= sizeof *preamble && preamble->version == ~preamble->inverted_version;

    if (versioned && preamble->version > FORMAT_VERSION) {
        error_set(error, ERROR_TOO_NEW,
                  "%s was written by a newer weir (format %u; this one reads %u); upgrade, or use "
                  "another state folder",
                  path, preamble->version, FORMAT_VERSION);
        return NULL;
    }
    if (!versioned || preamble->size > size - sizeof *preamble ||
        !digest_equal(preamble->checksum, digest_of(NULL, preamble + 1, preamble->size))) {
        error_set(error, ERROR_DAMAGED, "%s is damaged", path);
        return NULL;
    }
    return g_bytes_new_from_bytes(file, sizeof *preamble, preamble->size);
}

static bool load_record(Polls *polls, const char *name, GArray *records, GError **error)
{
    g_autofree char *path = g_build_filename(polls->folder, name, NULL);
    g_autoptr(GError) trouble = NULL;
    g_autoptr(GBytes) bytes = read_record(path, &trouble);

    if (bytes != NULL) {
        PollRecord record = poll_record_decode(bytes, &polls->salt);

        g_array_append_val(records, record);
    } else if (g_error_matches(trouble, WEIR_ERROR, ERROR_TOO_NEW)) {
        g_propagate_error(error, g_steal_pointer(&trouble));
        return false;
    } else {
        log_line("%s; that poll is dropped", trouble->message);
        unlink(path);
    }
    return true;
}

/* A parcel whose record is gone must not pass for that of a later poll with the same number. */
static void sweep_parcels(Polls *polls, GDir *folder)
{
    const char *name;

    g_dir_rewind(folder);
    while ((name = g_dir_read_name(folder)) != NULL) {
        if (!g_str_has_suffix(name, ".body") && !g_str_has_suffix(name, ".result"))
            continue;

        uint64_t number = g_ascii_strtoull(name, NULL, 10);
        g_autofree char *record = path_of(polls, number, "poll");
        if (access(record, F_OK) != 0)
            polls_remove(polls, number);
    }
}

static int compare_records(const void *a, const void *b)
{
    uint64_t first = ((const PollRecord *)a)->number, second = ((const PollRecord *)b)->number;

    return (first > second) - (first < second);
}

static bool load(Polls *polls, GArray *records, GError **error)
{
    g_autoptr(GDir) folder = g_dir_open(polls->folder, 0, NULL);
    const char *name;

    if (folder == NULL)
        return true;
    while ((name = g_dir_read_name(folder)) != NULL)
        if (g_str_has_suffix(name, ".poll") && !load_record(polls, name, records, error))
            return false;
    sweep_parcels(polls, folder);
    g_array_sort(records, compare_records);
    return true;
}

/* A parcel that is cut short fails to unseal, and so is as good as missing. */
static void write_parcel(void *data, void *unused)
{
    g_autofree Parcel *parcel = data;
    g_autoptr(GBytes) head = parcel->head;
    g_autoptr(Spool) spool = parcel->body;
    g_autoptr(GBytes) body = spool_peek(spool, false, POLLS_PARCEL_LIMIT);
    g_autoptr(GBytes) sealed = poll_seal_parcel(parcel->id, head, body);

    (void)unused;
    write_and_close(parcel->fd, text_in(sealed));
}

/* The file is made at once, so that dropping it cannot be overtaken by the writer. */
static void put_parcel(Polls *polls, uint64_t number, const char *kind, Digest id, GBytes *head,
                       Spool *body)
{
    int64_t size = spool_size(body);
    int fd = size <= POLLS_PARCEL_LIMIT ? open_for_writing(polls, number, kind) : -1;

    if (fd < 0)
        return;

    Parcel *parcel = g_new(Parcel, 1);
    *parcel = (Parcel){fd, id, g_bytes_ref(head), spool_ref(body)};
    if (size <= INLINE_PARCEL_LIMIT)
        write_parcel(parcel, NULL);
    else
        g_thread_pool_push(polls->writer, parcel, NULL);
}

static Spool *spool_filled(Text bytes)
{
    g_autoptr(Spool) spool = spool_new();
    bool whole = bytes.size == 0 || spool_append(spool, bytes.data, bytes.size, NULL);

    spool_finish(spool);
    return whole ? g_steal_pointer(&spool) : NULL;
}

static Spool *get_parcel(Polls *polls, uint64_t number, const char *kind, Digest id, GBytes **head)
{
    g_autofree char *path = path_of(polls, number, kind);
    g_autoptr(GBytes) file = read_file(path, NULL);
    g_autoptr(GBytes) body = NULL;

    return file && poll_unseal_parcel(id, file, head, &body) ? spool_filled(text_in(body)) : NULL;
}

void polls_put_body(Polls *polls, uint64_t number, Digest id, Spool *body)
{
    g_autoptr(GBytes) head = g_bytes_new_static("", 0);
    g_autoptr(Spool) spool = body ? spool_ref(body) : spool_of("", 0);

    put_parcel(polls, number, "body", id, head, spool);
}

Spool *polls_get_body(Polls *polls, uint64_t number, Digest id)
{
    g_autoptr(GBytes) head = NULL;

    return get_parcel(polls, number, "body", id, &head);
}

void polls_drop_body(Polls *polls, uint64_t number)
{
    drop(polls, number, "body");
}

void polls_put_result(Polls *polls, uint64_t number, Digest id, Entry *result)
{
    g_autoptr(GBytes) head = codec_encode(&result->copy);

    put_parcel(polls, number, "result", id, head, result->body);
}

Entry *polls_get_result(Polls *polls, uint64_t number, Digest id)
{
    g_autoptr(GBytes) head = NULL;
    g_autoptr(Spool) body = get_parcel(polls, number, "result", id, &head);
    Copy copy = {0};

    return body && codec_decode(text_in(head), &copy) ? entry_new(copy, body) : NULL;
}

Polls *polls_open(const char *state, GArray **records, GError **error)
{
    Polls *polls = g_new0(Polls, 1);
    g_autoptr(GArray) loaded = g_array_new(false, false, sizeof(PollRecord));

    g_array_set_clear_func(loaded, (GDestroyNotify)poll_record_clear);
    polls->folder = g_build_filename(state, "polls", NULL);
    polls->salt = polls_random();
    polls->writer = g_thread_pool_new(write_parcel, NULL, 1, false, NULL);
    if (!load(polls, loaded, error)) {
        polls_free(polls);
        return NULL;
    }
    polls->secret = poll_record_key(polls->salt);
    *records = g_steal_pointer(&loaded);
    return polls;
}

void polls_free(Polls *polls)
{
    g_thread_pool_free(polls->writer, false, true);
    g_free(polls->folder);
    g_free(polls);
}

const DigestKey *polls_secret(const Polls *polls)
{
    return &polls->secret;
}
