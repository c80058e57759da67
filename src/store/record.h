/*
 * An entry as it is stored, here or in the shared database: a label, a head and a body.
 *
 * The head holds the copy, the body's digest and the key to the body's veil, under a keyed
 * checksum. If the answer echoes a credential the head is sealed, and without it the body is noise.
 */
#pragma once

#include "policy/freshness.h"
#include "store/seal.h"

/* The first 64 bits of a keyed digest: enough to file by. */
typedef int64_t Tag;

static inline Tag tag_of(Digest digest)
{
    Tag tag;

    memcpy(&tag, digest.bytes, sizeof tag);
    return GINT64_FROM_LE(tag);
}

/* Equal for copies whose requests nothing could tell apart. */
Tag tag_of_variant(const Copy *copy);

/* What anyone may know of a stored copy. */
typedef struct {
    int64_t id; /* grows with each copy stored */
    Tag url;
    Tag parent; /* for a POST, what a GET of its URL has; else 0 */
    char *name; /* the URL, redacted */
} Label;

typedef struct {
    GBytes *head;
    Veil veil;
} Record;

/* Unless `credentials` is NULL, seals it under them: those that the body's spool_echo() names. */
Record record_make(const DigestKey *secret, const Label *label, const Entry *entry,
                   const GPtrArray *credentials);
void record_clear(Record *record);

/* Part of the body as it is stored, or NULL if that can no longer be read. */
GBytes *record_body(const Record *record, Spool *body, int64_t offset, size_t size);

/* A head's account of its body. */
typedef struct {
    int64_t size;
    Digest digest;
    Veil veil;
} BodyProof;

/* The search through a URL's records for the one that a lookup selects. Starts as {lookup}. */
typedef struct {
    const Lookup *lookup;
    bool other_variants;
    struct {
        bool known;
        SealKey key;
    } seals[ECHO_ANY + 1];

    GBytes *plain; /* NULL until one is chosen, which the rest describes */
    Label label;
    Copy copy;
    Freshness freshness;
    BodyProof proof;
    Echo echo;
} Choice;

typedef enum { RECORD_CHOSEN, RECORD_PASSED_OVER, RECORD_DAMAGED } Verdict;

/* Offer the newest first, and stop at the one chosen. */
Verdict choice_consider(Choice *choice, const Label *label, Text head);
/* The chosen entry: from its body as stored, or NULL if that is damaged; or from a verified body.
 */
Entry *choice_open(const Choice *choice, Text stored);
Entry *choice_entry(const Choice *choice, Spool *body);
void choice_clear(Choice *choice);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Choice, choice_clear)

static inline Text text_of_bytes(GBytes *bytes)
{
    return (Text){g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)};
}
