#include "sys/state.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Whether the folder is weir's to close to others, unlike a home folder or /tmp. */
static bool is_dedicated(const char *path)
{
    g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
    bool others = !listing;

    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        if (strcmp(name, "cache.db") == 0)
            return true;
        others |= strcmp(name, "lost+found") != 0; /* the root of a volume of its own */
    }
    return !others;
}

static bool make_private(int folder, const char *path, GError **error)
{
    struct stat status;

    if (fstat(folder, &status) != 0)
        return error_set_errno(error, "cannot examine the state folder %s", path);
    if (status.st_uid != geteuid())
        return error_set(error, ERROR_INVALID,
                         "the state folder %s belongs to another user; run weir as that user, or "
                         "choose another folder with --state",
                         path);
    if ((status.st_mode & 077) == 0)
        return true;
    if (!is_dedicated(path))
        return error_set(error, ERROR_INVALID,
                         "the state folder %s is open to other users and holds other files; give "
                         "weir a folder of its own, or set its mode to 0700",
                         path);
    return fchmod(folder, 0700) == 0 ||
           error_set_errno(error, "cannot make the state folder %s private", path);
}

Descriptor state_open(const char *path, GError **error)
{
    g_auto(Descriptor) folder = -1;

    if (g_mkdir_with_parents(path, 0700) == 0)
        folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) {
        error_set_errno(error, "cannot open the state folder %s", path);
        return -1;
    }
    return make_private(folder, path, error) ? g_steal_fd(&folder) : -1;
}

Descriptor state_claim(const char *path, GError **error)
{
    g_auto(Descriptor) folder = state_open(path, error);

    if (folder < 0 || flock(folder, LOCK_EX | LOCK_NB) == 0)
        return g_steal_fd(&folder);
    if (errno == EWOULDBLOCK)
        error_set(error, ERROR_BUSY,
                  "another weir is using the state folder %s; see `weir status`, or choose "
                  "another folder with --state",
                  path);
    else
        error_set_errno(error, "cannot lock the state folder %s", path);
    return -1;
}
