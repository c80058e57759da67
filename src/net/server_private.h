/* What net/server.c, net/daemon.c and net/client.c share. */
#pragma once

#include "net/server.h"

#include <microhttpd.h>

enum {
    /* Holds a request's head and its response's. A larger pool is mapped for each connection. */
    POOL_SIZE = 32 * 1024,
    IDLE_SECONDS = 300,
};

typedef struct {
    Server *server;
    bool secure;
    struct MHD_Daemon *daemon;
    unsigned clients;
    LoopWatch *watch;
    Timer turn;
} Daemon;

struct Server {
    Loop *loop;
    const ClientEvents *events;
    void *data;
    GPtrArray *daemons;
    GQueue clients;
    Client *arriving;    /* during MHD_add_connection() */
    GHashTable *secured; /* each TLS Client, by descriptor */
    Timer sweep;
    unsigned seconds; /* counted by the sweep, which spares each request a look at the clock */
    unsigned shed_at;
};

typedef enum { PHASE_IDLE, PHASE_HEAD, PHASE_BODY, PHASE_REPLY } Phase;

struct Client {
    GList link;
    Daemon *daemon;
    struct MHD_Connection *connection;
    int fd;
    Origin *connected;
    Leaf *leaf;
    bool saw_certificate, has_asked;
    bool is_doomed; /* to be closed at the next chance */
    bool is_suspended;
    LoopWatch *watch; /* while suspended */

    Phase phase;
    unsigned since; /* the server's seconds when it became idle or began a head */
    GString *target;
    size_t pool_used;
    void *exchange;
    Reply *reply;
};

/* Starts another if need be. NULL if that fails. */
Daemon *daemon_with_room(Server *server, bool secure);
void daemon_free(gpointer data);

/* Has libmicrohttpd run soon. */
void daemon_wake(Daemon *daemon);

/* libmicrohttpd's callbacks for a connection. */
void server_on_connection(void *data, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode code);
gnutls_certificate_retrieve_function2 server_on_certificate_wanted;

/* libmicrohttpd's callbacks for a request. */
void *client_on_target(void *unused, const char *target, struct MHD_Connection *connection);
enum MHD_Result client_on_request(void *unused, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, void **context);
void client_on_completed(void *unused, struct MHD_Connection *connection, void **context,
                         enum MHD_RequestTerminationCode code);

gnutls_session_t client_session(const Client *client);
void client_end_request(Client *client);

/* Suspends the client until it sends something. */
void client_await_bytes(Client *client);

/* Closes the connection, from outside libmicrohttpd's callbacks or inside them. */
void client_doom(Client *client);
