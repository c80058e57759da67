/* The thread that talks to the shared database for the cache, and keeps connecting to it. */
#pragma once

#include "store/postgres/connection.h"

typedef struct Session Session;

typedef struct {
    /* Makes a new connection fit for use. */
    bool (*greet)(void *data, GError **error);
    /* Follows each round of tasks and each wait, connected or not. Returns the longest next wait.
     */
    Span (*tend)(void *data);
} SessionHooks;

Session *session_new(Postgres *postgres, const SessionHooks *hooks, void *data);

/* Tries once to connect, on the caller's thread, before the session's own is started. */
bool session_connect(Session *session, GError **error);
void session_start(Session *session);

/* Runs the tasks in hand, without connecting anew. */
void session_free(Session *session);

/*
 * For any thread. Tasks run in order, connected or not. One that returns true runs again behind
 * the others, so that long work goes in short steps.
 */
void session_submit(Session *session, bool (*task)(void *data), void *data);
bool session_is_up(const Session *session);

/* For a task whose statement failed: ends its transaction, and logs what is news. */
void session_note(Session *session, const GError *error);
