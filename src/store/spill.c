#include "store/spill.h"

#include "base/error.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PIECE_SIZE = 64 << 10, SLOW_TO_CLOSE = 8 << 20 };

struct Spill {
    int fd;
    Veil veil;
    int64_t size;
    atomic_int_least64_t charged; /* its part of `unnamed_bytes` */
    Hasher hasher;
    Digest digest;
    struct timespec modified;
};

static char folder[PATH_MAX] = "/tmp";
static atomic_int_least64_t unnamed_bytes, unnamed_limit = INT64_MAX;

void spill_set_folder(const char *path)
{
    g_strlcpy(folder, path, sizeof folder);
}

void spill_set_limit(int64_t bytes)
{
    unnamed_limit = bytes;
}

static int open_unnamed(void)
{
    int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

    if (fd >= 0 || errno != EOPNOTSUPP)
        return fd;

    g_autofree char *path = g_build_filename(folder, "spool-XXXXXX", NULL);
    fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

static Spill *spill_around(int fd, Veil veil)
{
    Spill *spill = g_new0(Spill, 1);

    spill->fd = fd;
    spill->veil = veil;
    hasher_start(&spill->hasher, NULL);
    return spill;
}

Spill *spill_new(Veil veil, GError **error)
{
    int fd = open_unnamed();

    if (fd >= 0)
        return spill_around(fd, veil);
    error_set_errno(error, "cannot make a file for a large body in %s", folder);
    return NULL;
}

static void *close_descriptor(void *fd)
{
    close(GPOINTER_TO_INT(fd));
    return NULL;
}

static void discharge(Spill *spill)
{
    unnamed_bytes -= atomic_exchange(&spill->charged, 0);
}

void spill_free(Spill *spill)
{
    void *fd = GINT_TO_POINTER(spill->fd);
    /* The last close frees every page of the file, which would hold up a thread that serves hits.
     */
    GThread *closer =
        spill->size >= SLOW_TO_CLOSE ? g_thread_try_new("close", close_descriptor, fd, NULL) : NULL;

    if (closer)
        g_thread_unref(closer);
    else
        close_descriptor(fd);
    discharge(spill);
    g_free(spill);
}

static bool write_at_end(Spill *spill, const char *data, size_t size)
{
    while (size > 0) {
        ssize_t written = pwrite(spill->fd, data, size, spill->size);
        if (written < 0)
            return false;
        spill->size += written;
        data += written;
        size -= (size_t)written;
    }
    return true;
}

static bool write_veiled(Spill *spill, const char *data, size_t size)
{
    char piece[PIECE_SIZE];

    for (size_t done = 0; done < size; done += PIECE_SIZE) {
        size_t count = MIN(size - done, PIECE_SIZE);
        memcpy(piece, data + done, count);
        veil_apply(&spill->veil, spill->size, piece, count);
        if (!write_at_end(spill, piece, count))
            return false;
    }
    return true;
}

bool spill_append(Spill *spill, const void *data, size_t size, GError **error)
{
    if (unnamed_bytes + (int64_t)size > unnamed_limit)
        return error_set(error, ERROR_TOO_LARGE,
                         "the bodies in transit would take more than %s of disk; "
                         "try again later, or raise max-object",
                         units_format_size(unnamed_limit).text);
    unnamed_bytes += (int64_t)size;
    spill->charged += (int64_t)size;
    if (!(spill->veil.on ? write_veiled : write_at_end)(spill, data, size))
        return error_set_errno(error, "cannot write a large body in %s", folder);
    hasher_add(&spill->hasher, data, size);
    return true;
}

/* File times move in ticks, so a write just after ours would not show unless ours is dated back. */
void spill_close(Spill *spill)
{
    struct stat status = {0};

    spill->digest = hasher_finish(&spill->hasher);
    fstat(spill->fd, &status);
    status.st_mtim.tv_sec -= 2;
    futimens(spill->fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, status.st_mtim});
    fstat(spill->fd, &status);
    spill->modified = status.st_mtim;
}

bool spill_read(const Spill *spill, int64_t offset, void *buffer, size_t size)
{
    if (pread(spill->fd, buffer, size, offset) != (ssize_t)size)
        return false;
    veil_apply(&spill->veil, offset, buffer, size);
    return true;
}

int spill_descriptor(const Spill *spill)
{
    return spill->fd;
}

const Veil *spill_veil(const Spill *spill)
{
    return &spill->veil;
}

Digest spill_digest(const Spill *spill)
{
    return spill->digest;
}

static bool copy_to(const Spill *spill, const char *path, GError **error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    off_t offset = 0;

    if (fd < 0)
        return error_set_errno(error, "cannot make %s", path);
    while (offset < spill->size &&
           sendfile(fd, spill->fd, &offset, (size_t)(spill->size - offset)) > 0)
        continue;
    if (offset < spill->size) {
        error_set_errno(error, "cannot write %s", path);
        unlink(path);
    }
    close(fd);
    return offset == spill->size;
}

/* A file that has lost its last name cannot be given another, and is copied. */
bool spill_save(Spill *spill, const char *path, GError **error)
{
    g_autofree char *self = g_strdup_printf("/proc/self/fd/%d", spill->fd);

    unlink(path);
    if (linkat(AT_FDCWD, self, AT_FDCWD, path, AT_SYMLINK_FOLLOW) != 0 &&
        !copy_to(spill, path, error))
        return false;
    discharge(spill);
    return true;
}

static bool has_digest(Spill *spill, Digest digest)
{
    char piece[PIECE_SIZE];

    for (int64_t offset = 0; offset < spill->size; offset += PIECE_SIZE) {
        size_t count = (size_t)MIN(spill->size - offset, PIECE_SIZE);
        if (!spill_read(spill, offset, piece, count))
            return false;
        hasher_add(&spill->hasher, piece, count);
    }
    spill->digest = hasher_finish(&spill->hasher);
    return digest_equal(spill->digest, digest);
}

Spill *spill_load(const char *path, Veil veil, int64_t size, Digest digest, GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status = {0};

    if (fd < 0) {
        if (errno == ENOENT)
            error_set(error, ERROR_DAMAGED, "%s is missing", path);
        else
            error_set_errno(error, "cannot open %s", path);
        return NULL;
    }

    g_autoptr(Spill) spill = spill_around(fd, veil);
    fstat(fd, &status);
    spill->size = size;
    spill->modified = status.st_mtim;
    if (has_digest(spill, digest) && spill_is_unchanged(spill))
        return g_steal_pointer(&spill);
    error_set(error, ERROR_DAMAGED, "%s fails its checksum", path);
    return NULL;
}

bool spill_is_unchanged(const Spill *spill)
{
    struct stat status;

    return fstat(spill->fd, &status) == 0 && status.st_size == spill->size &&
           status.st_mtim.tv_sec == spill->modified.tv_sec &&
           status.st_mtim.tv_nsec == spill->modified.tv_nsec;
}
