/*
 * The kernel's floor: an epoll loop that answers each read with one write, and parses nothing.
 *
 *     floor PORT BODY_BYTES
 */
#include <arpa/inet.h>
#include <err.h>
#include <glib.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { BATCH = 256 };

static int listen_on(int port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, SOMAXCONN) < 0)
        err(1, "cannot listen");
    return fd;
}

static void watch(int poller, int fd)
{
    epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN, .data.fd = fd});
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: floor PORT BODY_BYTES");

    g_autofree char *body = g_strnfill(strtol(argv[2], NULL, 10), 'x');
    g_autofree char *answer =
        g_strdup_printf("HTTP/1.1 200 OK\r\nContent-Length: %s\r\n\r\n%s", argv[2], body);
    size_t length = strlen(answer);
    int listener = listen_on(strtol(argv[1], NULL, 10)), poller = epoll_create1(0);

    watch(poller, listener);
    for (;;) {
        struct epoll_event events[BATCH];
        char request[4096];
        int count = epoll_wait(poller, events, BATCH, -1);

        for (int i = 0; i < count; i++) {
            int fd = events[i].data.fd;

            if (fd == listener)
                watch(poller, accept(listener, NULL, NULL));
            else if (read(fd, request, sizeof request) <= 0 ||
                     send(fd, answer, length, MSG_NOSIGNAL) < 0)
                close(fd);
        }
    }
}
