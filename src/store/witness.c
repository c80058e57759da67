#include "store/witness.h"

#include "base/error.h"
#include "sys/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { FORMAT = 1 };

/* Little-endian. Every later format keeps the size, the first two members and the last. */
typedef struct {
    char magic[12];
    uint32_t format;
    uint64_t instance;
    Digest ledger;
    int64_t number;
    uint32_t sum, ahead, shared, check;
} Stored;

G_STATIC_ASSERT(sizeof(Stored) == WITNESS_SIZE);

static uint32_t check_of(const Stored *stored)
{
    return GUINT32_TO_LE((uint32_t)crc32(0, (const Bytef *)stored, offsetof(Stored, check)));
}

bool witness_read(Witness *witness, WitnessState *state, Testimony *testimony, GError **error)
{
    Stored stored = {0};
    bool present;

    if (!witness->load(witness, (uint8_t *)&stored, &present, error))
        return false;
    *state = present ? WITNESS_GARBLED : WITNESS_ABSENT;
    if (!present || stored.check != check_of(&stored))
        return true;
    if (GUINT32_FROM_LE(stored.format) > FORMAT)
        return error_set(error, ERROR_TOO_NEW,
                         "the ledger's witness has format %u and this weir knows only %d; "
                         "upgrade weir, or use another state folder",
                         GUINT32_FROM_LE(stored.format), FORMAT);
    *state = WITNESS_SOUND;
    *testimony = (Testimony){
        GUINT64_FROM_LE(stored.instance), stored.ledger,      GINT64_FROM_LE(stored.number),
        GUINT32_FROM_LE(stored.sum),      stored.shared != 0, stored.ahead != 0};
    return true;
}

bool witness_write(Witness *witness, const Testimony *testimony, GError **error)
{
    Stored stored = {"weirwitness",
                     GUINT32_TO_LE(FORMAT),
                     GUINT64_TO_LE(testimony->instance),
                     testimony->ledger,
                     GINT64_TO_LE(testimony->number),
                     GUINT32_TO_LE(testimony->sum),
                     .ahead = GUINT32_TO_LE(testimony->ahead),
                     .shared = GUINT32_TO_LE(testimony->shared)};

    stored.check = check_of(&stored);
    return witness->save(witness, (const uint8_t *)&stored, error);
}

typedef struct {
    Witness witness;
    char *path;
    int fd; /* kept open, so that running out of descriptors does not stop the ledger */
} FileWitness;

static bool load(Witness *witness, uint8_t bytes[WITNESS_SIZE], bool *present, GError **error)
{
    const FileWitness *self = (FileWitness *)witness;
    g_auto(Descriptor) fd = open(self->path, O_RDONLY | O_CLOEXEC);

    *present = fd >= 0 || errno != ENOENT;
    if (*present && (fd < 0 || read(fd, bytes, WITNESS_SIZE) < 0))
        return error_set_errno(error, "cannot read %s", self->path);
    return true;
}

static bool reopen(FileWitness *self, const uint8_t bytes[WITNESS_SIZE], GError **error)
{
    if (self->fd >= 0)
        close(self->fd);
    self->fd = open(self->path, O_WRONLY | O_CLOEXEC);
    if (self->fd < 0 && errno == ENOENT) {
        if (!files_create(self->path, (Text){(const char *)bytes, WITNESS_SIZE}, error))
            return false;
        self->fd = open(self->path, O_WRONLY | O_CLOEXEC);
    }
    return self->fd >= 0 || error_set_errno(error, "cannot write %s", self->path);
}

static bool save(Witness *witness, const uint8_t bytes[WITNESS_SIZE], GError **error)
{
    FileWitness *self = (FileWitness *)witness;
    struct stat file;

    if ((self->fd < 0 || fstat(self->fd, &file) != 0 || file.st_nlink == 0) &&
        !reopen(self, bytes, error))
        return false;
    if (pwrite(self->fd, bytes, WITNESS_SIZE, 0) != WITNESS_SIZE || fdatasync(self->fd) != 0)
        return error_set_errno(error, "cannot write %s", self->path);
    return true;
}

static void free_witness(Witness *witness)
{
    FileWitness *self = (FileWitness *)witness;

    if (self->fd >= 0)
        close(self->fd);
    g_free(self->path);
    g_free(self);
}

Witness *witness_new_file(const char *path)
{
    FileWitness *self = g_new(FileWitness, 1);

    *self = (FileWitness){{load, save, free_witness}, g_strdup(path), -1};
    return &self->witness;
}
