#include "sys/service.h"

#include "base/error.h"

#include <fcntl.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

void service_notify(const char *state)
{
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    if (!path ||
        g_strlcpy(address.sun_path, path, sizeof(address.sun_path)) >= sizeof(address.sun_path))
        return;
    if (path[0] == '@')
        address.sun_path[0] = '\0'; /* the abstract namespace */

    g_auto(Descriptor) fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    sendto(fd, state, strlen(state), MSG_NOSIGNAL, (struct sockaddr *)&address,
           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path)));
}

/* An inherited pipe would keep its reader waiting, and an inherited lock would stay taken. */
static void close_all_but(const Descriptor kept[2])
{
    int high = MAX(kept[0], kept[1]);

    for (int fd = STDERR_FILENO + 1; fd < high; fd++)
        if (fd != kept[0] && fd != kept[1])
            close(fd);
    closefrom(high + 1);
}

static void redirect_streams(const char *log)
{
    g_auto(Descriptor) nothing = open("/dev/null", O_RDWR);
    g_auto(Descriptor) file = open(log, O_WRONLY | O_APPEND | O_CREAT, 0600);

    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    dup2(file >= 0 ? file : nothing, STDERR_FILENO); /* a full disk costs only the log */
}

int service_detach(const Descriptor kept[2], const char *log, GError **error)
{
    pid_t middle = fork();

    if (middle < 0)
        error_set_errno(error, "cannot start a proxy");
    if (middle > 0)
        waitpid(middle, NULL, 0);
    if (middle != 0)
        return middle;

    setsid();
    if (fork() != 0)
        _exit(0);
    prctl(PR_SET_NAME, "weir proxy");
    close_all_but(kept);
    redirect_streams(log);
    return 0;
}
