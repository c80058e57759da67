/*
 * The polls of a state folder, kept in its "polls" directory. For one thread.
 *
 * A poll is a small record, overwritten in place, and up to two parcels: the body that it has yet
 * to send, and its result. A write outlives kill -9 as soon as it returns, needs no new space, and
 * waits for no disk, so it can be made between the gate's opening and the first byte.
 *
 * Requests and parcels are sealed under the poll's ID, and the ID is written down only when the
 * caller says so. Damage and a full disk cost polls, and are logged rather than returned.
 */
#pragma once

#include "store/entry.h"
#include "store/poll_record.h"

/* A larger body or result is kept only while weir runs. */
enum { POLLS_PARCEL_LIMIT = 16 << 20 };

typedef struct Polls Polls;

/* Fails only for a newer format. `records` gets a PollRecord for each poll, oldest first. */
Polls *polls_open(const char *state, GArray **records, GError **error);

/* Finishes the writes in hand. */
void polls_free(Polls *polls);

/* What finders are made with. It stays the same while there are records. */
const DigestKey *polls_secret(const Polls *polls);

void polls_save(Polls *polls, const PollRecord *record);
void polls_remove(Polls *polls, uint64_t number);

/* `body` may be NULL. That the parcel exists is itself a mark, which dropping it takes away. */
void polls_put_body(Polls *polls, uint64_t number, Digest id, Spool *body);
Spool *polls_get_body(Polls *polls, uint64_t number, Digest id);
void polls_drop_body(Polls *polls, uint64_t number);

void polls_put_result(Polls *polls, uint64_t number, Digest id, Entry *result);
Entry *polls_get_result(Polls *polls, uint64_t number, Digest id);

/* Bytes that no one can guess. */
Digest polls_random(void);
