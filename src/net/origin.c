#include "net/origin.h"

#include "net/listener.h"
#include "net/multi.h"
#include "sys/clock.h"

#include <fcntl.h>
#include <openssl/x509.h>
#include <poll.h>

enum { RECEIVE_BUFFER = 64 * 1024 };

static const char not_public[] = "it is not a public address; name it in an [api] to allow it";

struct Origins {
    Loop *loop;
    Multi *multi;
    const GPtrArray *listeners;
};

struct Transfer {
    Origins *origins;
    const TransferEvents *events;
    void *data;
    CURL *easy;
    struct curl_slist *fields;
    bool public_only, connect_only, upload_extends;
    MonoTime send_by;
    MonoTime due; /* moved on by each sign of life, so that the timer seldom has to be */
    Span silence;
    Timer timer;

    bool sent;
    bool found_closed, reconnected; /* a kept connection was dead before a byte was sent */
    int64_t uploaded;
    Head head;
    Fault fault; /* found by weir, and so truer than libcurl's */
    char *detail;
    char curl_detail[CURL_ERROR_SIZE];
};

static void note_fault(Transfer *transfer, Fault fault, const char *detail)
{
    if (transfer->fault != FAULT_NONE)
        return;
    transfer->fault = fault;
    transfer->detail = g_strdup(detail);
}

static void finish(Transfer *transfer, int fd)
{
    TransferResult result = {transfer->fault, transfer->detail, transfer->sent, fd,
                             &transfer->head};

    timer_stop(&transfer->timer);
    multi_remove(transfer->origins->multi, transfer->easy);
    curl_easy_cleanup(transfer->easy);
    transfer->events->end(transfer->data, &result);
    curl_slist_free_all(transfer->fields);
    head_clear(&transfer->head);
    g_free(transfer->detail);
    g_free(transfer);
}

void transfer_abort(Transfer *transfer, const char *reason)
{
    note_fault(transfer, FAULT_LOCAL, reason);
    finish(transfer, -1);
}

static Fault fault_of(CURLcode code, bool sent)
{
    switch (code) {
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
        return FAULT_DNS;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return FAULT_CERTIFICATE;
    case CURLE_SSL_CONNECT_ERROR:
        return FAULT_TLS;
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY:
    case CURLE_BAD_CONTENT_ENCODING:
    case CURLE_OUT_OF_MEMORY: /* how it reports an endless line */
        return FAULT_PROTOCOL;
    default:
        return sent ? FAULT_INCOMPLETE : FAULT_CONNECTION;
    }
}

static int take_socket(Transfer *transfer)
{
    curl_socket_t socket = CURL_SOCKET_BAD;

    curl_easy_getinfo(transfer->easy, CURLINFO_ACTIVESOCKET, &socket);
    int fd = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        note_fault(transfer, FAULT_LOCAL, "descriptors have run out");
    return fd;
}

static void on_done(CURL *easy, CURLcode code)
{
    char *private = NULL;

    curl_easy_getinfo(easy, CURLINFO_PRIVATE, &private);
    Transfer *transfer = (Transfer *)private;
    if (transfer->found_closed && !transfer->reconnected) {
        transfer->reconnected = true;
        multi_remove(transfer->origins->multi, easy);
        curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, 1L);
        multi_add(transfer->origins->multi, easy);
    } else if (code != CURLE_OK) {
        note_fault(transfer, fault_of(code, transfer->sent),
                   *transfer->curl_detail ? transfer->curl_detail : curl_easy_strerror(code));
        finish(transfer, -1);
    } else if (transfer->connect_only) {
        transfer->fault = FAULT_NONE; /* a forbidden address may have come before a good one */
        finish(transfer, take_socket(transfer));
    } else {
        /* libcurl calls a response that was cut off inside its head a success. */
        if (!transfer->head.complete)
            note_fault(transfer, FAULT_INCOMPLETE,
                       "the connection closed inside the answer's head");
        finish(transfer, -1);
    }
}

static void on_timer(void *data)
{
    Transfer *transfer = data;

    if (clock_mono().us < transfer->due.us) {
        timer_at(&transfer->timer, transfer->due);
        return;
    }
    note_fault(transfer, FAULT_TIMEOUT,
               !transfer->sent           ? "no connection was made within \"timeout\""
               : transfer->head.complete ? "the body stalled for longer than \"timeout\""
                                         : "no answer came within \"timeout\"");
    finish(transfer, -1);
}

/* Sees each address that a name resolves to, which is the only safe place to judge it. */
static curl_socket_t open_socket(void *data, curlsocktype purpose G_GNUC_UNUSED,
                                 struct curl_sockaddr *peer)
{
    /* Without this the kernel goes on sending a request after its transfer or weir has died. */
    static const struct linger reset_on_close = {1, 0};
    Transfer *transfer = data;
    const struct sockaddr *socket_address =
        (const void *)((char *)peer + offsetof(struct curl_sockaddr, addr));
    Address address = address_of_socket(socket_address);

    if (listeners_include(transfer->origins->listeners, &address)) {
        note_fault(transfer, FAULT_LOOP, "that address is weir's own");
        return CURL_SOCKET_BAD;
    }
    if (transfer->public_only && !address_is_public(&address)) {
        note_fault(transfer, FAULT_FORBIDDEN, not_public);
        return CURL_SOCKET_BAD;
    }
    int fd = socket(peer->family, peer->socktype | SOCK_CLOEXEC, peer->protocol);
    if (fd >= 0 && !transfer->connect_only)
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset_on_close, sizeof reset_on_close);
    return fd;
}

/* libcurl 8.23 reuses a connection that it saw alive in the last second without looking again. */
static bool is_closed(CURL *easy)
{
    struct pollfd socket = {CURL_SOCKET_BAD, POLLRDHUP, 0};

    curl_easy_getinfo(easy, CURLINFO_ACTIVESOCKET, &socket.fd);
    return poll(&socket, 1, 0) > 0;
}

/* Called before each try at sending. libcurl tries again by itself if a reused connection dies. */
static int before_request(void *data, char *peer G_GNUC_UNUSED, char *local G_GNUC_UNUSED,
                          int peer_port G_GNUC_UNUSED, int local_port G_GNUC_UNUSED)
{
    Transfer *transfer = data;

    if (transfer->sent) {
        note_fault(transfer, FAULT_INCOMPLETE, "the connection closed before any answer came");
        return CURL_PREREQFUNC_ABORT;
    }
    if (clock_mono().us >= transfer->send_by.us) {
        note_fault(transfer, FAULT_TIMEOUT, "no connection was made within \"timeout\"");
        return CURL_PREREQFUNC_ABORT;
    }
    if (!transfer->found_closed && is_closed(transfer->easy)) {
        transfer->found_closed = true;
        return CURL_PREREQFUNC_ABORT;
    }
    transfer->sent = true;
    transfer->fault = FAULT_NONE; /* a forbidden address may have come before a good one */
    g_clear_pointer(&transfer->detail, g_free);
    return CURL_PREREQFUNC_OK;
}

static size_t on_upload(char *buffer, size_t one G_GNUC_UNUSED, size_t capacity, void *data)
{
    Transfer *transfer = data;
    MonoTime now = clock_mono();

    if (transfer->upload_extends) {
        transfer->due = mono_add(now, transfer->silence);
    } else if (now.us >= transfer->send_by.us) {
        note_fault(transfer, FAULT_TIMEOUT, "the upload took longer than \"timeout\"");
        return CURL_READFUNC_ABORT;
    }
    ssize_t size = transfer->events->read(transfer->data, transfer->uploaded, buffer, capacity);
    if (size < 0) {
        note_fault(transfer, FAULT_LOCAL, "the request's body could not be read back");
        return CURL_READFUNC_ABORT;
    }
    transfer->uploaded += size;
    return (size_t)size;
}

static size_t on_line(char *line, size_t one G_GNUC_UNUSED, size_t size, void *data)
{
    Transfer *transfer = data;
    bool was_complete = transfer->head.complete;
    g_autoptr(GError) error = NULL;

    if (!head_add_line(&transfer->head, (Text){line, size}, &error)) {
        note_fault(transfer, FAULT_PROTOCOL, error->message);
        return 0;
    }
    if (transfer->head.complete && !was_complete) {
        transfer->due = mono_add(clock_mono(), transfer->silence);
        transfer->events->head(transfer->data, &transfer->head);
    }
    return size;
}

static size_t on_body(char *piece, size_t one G_GNUC_UNUSED, size_t size, void *data)
{
    Transfer *transfer = data;
    g_autoptr(GError) error = NULL;

    if (!transfer->head.complete) {
        note_fault(transfer, FAULT_PROTOCOL, "the answer has no proper head");
        return 0;
    }
    if (!transfer->events->body(transfer->data, (Text){piece, size}, &error)) {
        note_fault(transfer, FAULT_LOCAL, error->message);
        return 0;
    }
    transfer->due = mono_add(clock_mono(), transfer->silence);
    return size;
}

static void set_roots(CURL *easy, const char *extra_roots)
{
    if (!extra_roots) {
        /* With a folder set too, the system's bundle is parsed again for each connection. */
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
        return;
    }
    curl_easy_setopt(easy, CURLOPT_CAINFO, extra_roots);
    curl_easy_setopt(easy, CURLOPT_CAPATH, X509_get_default_cert_dir());
    curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, extra_roots);
    curl_easy_setopt(easy, CURLOPT_PROXY_CAPATH, X509_get_default_cert_dir());
}

static Transfer *transfer_new(Origins *origins, const Destination *to, const TransferEvents *events,
                              void *data)
{
    Transfer *transfer = g_new0(Transfer, 1);
    g_autofree char *url = origin_format(to->origin);
    CURL *easy = curl_easy_init();

    transfer->origins = origins;
    transfer->events = events;
    transfer->data = data;
    transfer->easy = easy;
    /* Through a parent, the only address that open_socket() sees is the parent's. */
    transfer->public_only = to->public_only && !to->parent_proxy;
    transfer->send_by = transfer->due = to->deadline;
    transfer->timer = timer_new(origins->loop, on_timer, transfer);
    timer_at(&transfer->timer, to->deadline);

    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->curl_detail);
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    /* Both are set, or the environment's proxy variables would lead back to weir. */
    curl_easy_setopt(easy, CURLOPT_PROXY, to->parent_proxy ? to->parent_proxy : "");
    curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, transfer);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Otherwise ending a transfer waits for its name look-up. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
    set_roots(easy, to->extra_roots);
    return transfer;
}

static struct curl_slist *list_fields(const Fields *fields)
{
    static const char *const unwanted[] = {"Accept", "Content-Type", "Expect", "Proxy-Connection"};
    g_autoptr(GString) line = g_string_new(NULL);
    struct curl_slist *list = NULL;

    for (unsigned i = 0; i < fields->count; i++) {
        const Field *field = &fields->items[i];
        /* To libcurl "Name;" is an empty field, and "Name:" removes one of its own. */
        g_string_assign(line, field->name.data);
        g_string_append(line, field->value.size ? ": " : ";");
        list = curl_slist_append(list, g_string_append(line, field->value.data)->str);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(unwanted); i++)
        if (!fields_find(fields, unwanted[i]))
            list = curl_slist_append(
                list, g_string_append_c(g_string_assign(line, unwanted[i]), ':')->str);
    return list;
}

/* An HTTP parent wants the whole URL of a plain request. */
static void set_target(CURL *easy, const Outbound *outbound)
{
    const Destination *to = &outbound->to;
    bool absolute = to->parent_proxy && !to->origin->https &&
                    g_ascii_strncasecmp(to->parent_proxy, "socks", 5) != 0;
    g_autofree char *origin = absolute ? origin_format(to->origin) : NULL;
    g_autofree char *target = absolute ? g_strconcat(origin, outbound->target, NULL) : NULL;

    curl_easy_setopt(easy, CURLOPT_REQUEST_TARGET, absolute ? target : outbound->target);
}

static void set_message(Transfer *transfer, const Outbound *outbound)
{
    CURL *easy = transfer->easy;

    transfer->fields = list_fields(outbound->fields);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->fields);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, outbound->method);
    set_target(easy, outbound);
    if (strcmp(outbound->method, "HEAD") == 0) {
        curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
    } else if (outbound->body_size >= 0) {
        curl_easy_setopt(easy, CURLOPT_POST, 1L);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)outbound->body_size);
        curl_easy_setopt(easy, CURLOPT_READFUNCTION, outbound->body_size ? on_upload : NULL);
        curl_easy_setopt(easy, CURLOPT_READDATA, transfer);
        if (outbound->body_size == 0)
            curl_easy_setopt(easy, CURLOPT_POSTFIELDS, "");
    }
}

/* A parent resolves names itself, so only what a host plainly is can be judged here. */
static Transfer *launch(Transfer *transfer, const Destination *to)
{
    if (to->public_only && to->parent_proxy && address_host_is_inner(to->origin->host)) {
        note_fault(transfer, FAULT_FORBIDDEN, not_public);
        transfer->due = (MonoTime){0};
        timer_soon(&transfer->timer);
    } else {
        multi_add(transfer->origins->multi, transfer->easy);
    }
    return transfer;
}

Transfer *origin_start(Origins *origins, const Outbound *outbound, const TransferEvents *events,
                       void *data)
{
    Transfer *transfer = transfer_new(origins, &outbound->to, events, data);
    CURL *easy = transfer->easy;

    transfer->silence = outbound->silence;
    transfer->upload_extends = outbound->upload_extends;
    set_message(transfer, outbound);
    /* On HTTP/2 libcurl resends refused streams by itself. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, before_request);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, transfer);
    /* A connection that the origin is just closing would cost a slot, so none idles for long. */
    curl_easy_setopt(easy, CURLOPT_MAXAGE_CONN, 1L);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_line);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)RECEIVE_BUFFER);
    return launch(transfer, &outbound->to);
}

Transfer *origin_connect(Origins *origins, const Destination *to, const TransferEvents *events,
                         void *data)
{
    Origin bare = *to->origin;
    Destination plain = *to;

    bare.https = false; /* TLS is the client's business */
    plain.origin = &bare;
    Transfer *transfer = transfer_new(origins, &plain, events, data);
    transfer->connect_only = true;
    curl_easy_setopt(transfer->easy, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(transfer->easy, CURLOPT_HTTPPROXYTUNNEL, 1L);
    return launch(transfer, to);
}

Origins *origins_new(Loop *loop, const GPtrArray *listeners, GError **error)
{
    Origins origins = {loop, multi_new(loop, on_done, error), listeners};

    return origins.multi ? g_memdup2(&origins, sizeof origins) : NULL;
}

void origins_free(Origins *origins)
{
    multi_free(origins->multi);
    g_free(origins);
}
