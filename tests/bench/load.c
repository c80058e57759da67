/*
 * The benchmark's client. It keeps connections to a loopback port busy, and fails on any answer
 * that is not a 200 of the expected size. Unlike wrk it speaks CONNECT.
 *
 *     load --port PORT --size BYTES [OPTION...] HEAD...
 *
 * Connections take the request HEADs in turn; "{n}" in one becomes the number of a URL.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { HEAD_ROOM = 4096, BATCH = 256, SILENCE_MS = 60000 };

typedef enum { TUNNELLING, SHAKING_HANDS, READING_HEAD, READING_BODY } Phase;

typedef struct {
    int fd;
    SSL *tls;
    Phase phase;
    const char *request;
    int64_t began, body_left;
    size_t filled;
    char head[HEAD_ROOM];
} Client;

static int port, connections = 64;
static int64_t size, first_url, urls = 1, requests = INT64_MAX;
static double seconds = 600;
static char *tunnel;
static gboolean use_tls, reconnect, settling;

static const GOptionEntry options[] = {
    {"port", 0, 0, G_OPTION_ARG_INT, &port, "the server's port on 127.0.0.1", "PORT"},
    {"size", 0, 0, G_OPTION_ARG_INT64, &size, "the size that every body must have", "BYTES"},
    {"connections", 0, 0, G_OPTION_ARG_INT, &connections, "how many to keep busy", "N"},
    {"urls", 0, 0, G_OPTION_ARG_INT64, &urls, "how many values {n} takes", "N"},
    {"first", 0, 0, G_OPTION_ARG_INT64, &first_url, "the least value of {n}", "N"},
    {"requests", 0, 0, G_OPTION_ARG_INT64, &requests, "stop after this many", "N"},
    {"seconds", 0, 0, G_OPTION_ARG_DOUBLE, &seconds, "stop after this long, or SIGTERM", "S"},
    {"tunnel", 0, 0, G_OPTION_ARG_STRING, &tunnel, "begin with CONNECT", "HOST:PORT"},
    {"tls", 0, 0, G_OPTION_ARG_NONE, &use_tls, "speak TLS, with no resumption", NULL},
    {"reconnect", 0, 0, G_OPTION_ARG_NONE, &reconnect, "one connection per request", NULL},
    {"settle", 0, 0, G_OPTION_ARG_NONE, &settling, "connect, say so, and wait for input", NULL},
    {0},
};

static int poller;
static SSL_CTX *tls_context;
static int64_t started;
static GArray *latencies; /* int, in microseconds */
static volatile sig_atomic_t stopped;

static void transmit(Client *client, const char *data, int length)
{
    ssize_t sent =
        client->tls ? SSL_write(client->tls, data, length) : write(client->fd, data, length);

    if (sent != length)
        err(1, "cannot send");
}

static bool tls_would_block(const Client *client, int result)
{
    return SSL_get_error(client->tls, result) == SSL_ERROR_WANT_READ;
}

/* Returns 0 if nothing has come. With MSG_TRUNC a plain socket drops the bytes uncopied. */
static size_t receive(Client *client, char *buffer, size_t room, int flags)
{
    ssize_t got =
        client->tls ? SSL_read(client->tls, buffer, room) : recv(client->fd, buffer, room, flags);

    if (got > 0)
        return got;
    if (client->tls ? tls_would_block(client, got) : got < 0 && errno == EAGAIN)
        return 0;
    errx(1, "the server broke off a connection");
}

static void expect_head(Client *client, Phase phase)
{
    client->phase = phase;
    client->filled = 0;
}

static void send_request(Client *client)
{
    /* A prime stride visits every URL once in each round, in an order that defeats read-ahead. */
    static int64_t position;
    const char *mark = strstr(client->request, "{n}");
    char head[HEAD_ROOM];

    position = (position + 104729) % urls;
    transmit(client, head,
             snprintf(head, sizeof head, "%.*s%" G_GINT64_FORMAT "%s",
                      (int)(mark - client->request), client->request, first_url + position,
                      mark + 3));
    expect_head(client, READING_HEAD);
}

static void shake_hands(Client *client)
{
    int result = SSL_connect(client->tls);

    if (result == 1)
        send_request(client);
    else if (!tls_would_block(client, result))
        errx(1, "the TLS handshake failed");
}

static void begin_session(Client *client)
{
    if (!use_tls) {
        send_request(client);
        return;
    }
    client->tls = SSL_new(tls_context);
    SSL_set_fd(client->tls, client->fd);
    client->phase = SHAKING_HANDS;
    shake_hands(client);
}

/* One source address would run out of ports at about 14,000 connections a second. */
static void bind_to_next_address(int fd)
{
    static unsigned turn;
    struct sockaddr_in source = {.sin_family = AF_INET,
                                 .sin_addr.s_addr = htonl(INADDR_LOOPBACK + turn++ % 8)};

    setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &(int){1}, sizeof(int));
    if (bind(fd, (struct sockaddr *)&source, sizeof source) < 0)
        err(1, "cannot bind");
}

static void open_connection(Client *client)
{
    struct sockaddr_in server = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};

    client->fd = socket(AF_INET, SOCK_STREAM, 0);
    bind_to_next_address(client->fd);
    if (connect(client->fd, (struct sockaddr *)&server, sizeof server) < 0)
        err(1, "cannot connect");
    setsockopt(client->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    fcntl(client->fd, F_SETFL, O_NONBLOCK);
    epoll_ctl(poller, EPOLL_CTL_ADD, client->fd,
              &(struct epoll_event){.events = EPOLLIN, .data.ptr = client});
    if (!tunnel) {
        begin_session(client);
        return;
    }
    g_autofree char *head =
        g_strdup_printf("CONNECT %s HTTP/1.1\r\nHost: %s\r\n\r\n", tunnel, tunnel);
    transmit(client, head, strlen(head));
    expect_head(client, TUNNELLING);
}

static void close_connection(Client *client)
{
    if (client->tls)
        SSL_shutdown(client->tls);
    g_clear_pointer(&client->tls, SSL_free);
    close(client->fd);
    client->fd = -1;
}

static void begin_exchange(Client *client)
{
    if (started == requests)
        return;
    started++;
    client->began = g_get_monotonic_time();
    if (client->fd < 0)
        open_connection(client);
    else
        send_request(client);
}

static void end_exchange(Client *client)
{
    int latency = g_get_monotonic_time() - client->began;

    g_array_append_val(latencies, latency);
    if (reconnect || (started == requests && !settling))
        close_connection(client);
    begin_exchange(client);
}

/* Returns the head's length once it is whole, else 0. */
static size_t read_head(Client *client)
{
    char *head = client->head;

    client->filled += receive(client, head + client->filled, HEAD_ROOM - 1 - client->filled, 0);
    head[client->filled] = '\0';

    char *end = strstr(head, "\r\n\r\n");
    if (!end)
        return 0;
    if (strncmp(head + strlen("HTTP/1.1"), " 200", 4) != 0)
        errx(1, "not a 200: %.800s", head);
    *end = '\0';
    return end + 4 - head;
}

static void read_body(Client *client)
{
    static char sink[1 << 20];
    size_t got;

    while (client->body_left > 0 && (got = receive(client, sink, sizeof sink, MSG_TRUNC)))
        client->body_left -= got;
    if (client->body_left < 0)
        errx(1, "a body was longer than its Content-Length");
    if (client->body_left == 0)
        end_exchange(client);
}

static void begin_body(Client *client, size_t head_length)
{
    static const char name[] = "\nContent-Length:";
    const char *field = strcasestr(client->head, name);

    if (!field || strtoll(field + strlen(name), NULL, 10) != size)
        errx(1, "not the expected size: %s", client->head);
    client->body_left = size - (client->filled - head_length);
    client->phase = READING_BODY;
    read_body(client);
}

static void advance(Client *client)
{
    size_t head_length;

    switch (client->phase) {
    case TUNNELLING:
        if (read_head(client))
            begin_session(client);
        break;
    case SHAKING_HANDS:
        shake_hands(client);
        break;
    case READING_HEAD:
        if ((head_length = read_head(client)))
            begin_body(client, head_length);
        break;
    case READING_BODY:
        read_body(client);
        break;
    }
}

static void run_until(Client *clients, int64_t deadline)
{
    struct epoll_event events[BATCH];

    started = 0;
    g_array_set_size(latencies, 0);
    for (int i = 0; i < connections; i++)
        begin_exchange(&clients[i]);
    while (!stopped && latencies->len < requests && g_get_monotonic_time() < deadline) {
        int count = epoll_wait(poller, events, BATCH, SILENCE_MS);

        if (count == 0)
            errx(1, "the server has gone silent");
        for (int i = 0; i < count; i++)
            advance(events[i].data.ptr);
    }
}

/* One exchange on each connection, so that setting them up is not measured. */
static void settle(Client *clients)
{
    int64_t wanted = requests;

    requests = connections;
    run_until(clients, INT64_MAX);
    requests = wanted;
    settling = false;
    puts("settled");
    fflush(stdout);
    getchar();
}

static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static void report(int64_t elapsed)
{
    size_t count = latencies->len;

    if (count == 0)
        errx(1, "no request was answered");
    g_array_sort(latencies, compare);
    printf("{\"requests\": %zu, \"seconds\": %f, \"p99_us\": %d}\n", count, elapsed / 1e6,
           g_array_index(latencies, int, count * 99 / 100));
}

static void stop(int signal_number G_GNUC_UNUSED)
{
    stopped = true;
}

int main(int argc, char **argv)
{
    g_autoptr(GOptionContext) context = g_option_context_new("HEAD...");

    g_option_context_add_main_entries(context, options, NULL);
    if (!g_option_context_parse(context, &argc, &argv, NULL) || argc < 2)
        errx(2, "see --help");
    signal(SIGTERM, stop);
    signal(SIGPIPE, SIG_IGN);
    poller = epoll_create1(0);
    tls_context = SSL_CTX_new(TLS_client_method());
    SSL_CTX_set_ciphersuites(tls_context, "TLS_AES_256_GCM_SHA384");
    latencies = g_array_new(false, false, sizeof(int));

    g_autofree Client *clients = g_new0(Client, connections);

    for (int i = 0; i < connections; i++) {
        clients[i].fd = -1;
        clients[i].request = argv[1 + i % (argc - 1)];
    }
    if (settling)
        settle(clients);

    int64_t began = g_get_monotonic_time();
    run_until(clients, began + (int64_t)(seconds * 1e6));
    report(g_get_monotonic_time() - began);
    return 0;
}
