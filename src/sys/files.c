#include "sys/files.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

static bool write_all(int fd, Text rest)
{
    while (rest.size > 0) {
        ssize_t written = write(fd, rest.data, rest.size);

        if (written < 0)
            return false;
        rest = (Text){rest.data + written, rest.size - (size_t)written};
    }
    return true;
}

/* Writes a draft beside `path` and gives it that name: for good if `once`, else over any other. */
static bool publish(const char *path, Text contents, bool once, GError **error)
{
    g_autofree char *draft = g_strconcat(path, ".XXXXXX", NULL);
    g_auto(Descriptor) fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0600);

    if (fd < 0)
        return error_set_errno(error, "cannot write %s", path);

    bool done = write_all(fd, contents);
    if (done && once)
        done = fsync(fd) == 0 && (link(draft, path) == 0 || errno == EEXIST);
    else if (done)
        done = rename(draft, path) == 0;
    if (!done)
        error_set_errno(error, "cannot write %s", path);
    unlink(draft);
    return done;
}

bool files_create(const char *path, Text contents, GError **error)
{
    return publish(path, contents, true, error);
}

bool files_update(const char *path, Text contents, GError **error)
{
    g_autofree char *present = NULL;
    size_t size = 0;

    if (g_file_get_contents(path, &present, &size, NULL) &&
        text_equal((Text){present, size}, contents))
        return true;
    return publish(path, contents, false, error);
}

struct sockaddr_un files_socket_address(int folder, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    g_snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s", folder, name);
    return address;
}

void files_reserve_streams(void)
{
    int fd = 0;

    do
        fd = open("/dev/null", O_RDWR);
    while (fd >= 0 && fd <= STDERR_FILENO);
    descriptor_close(fd);
}

void files_raise_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

void descriptor_close(Descriptor fd)
{
    if (fd >= 0)
        close(fd);
}
