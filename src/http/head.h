/* An origin's response head, put together line by line, and refused if it is ambiguous. */
#pragma once

#include "http/fields.h"

enum { HEAD_SIZE_LIMIT = 24 << 10, HEAD_FIELD_LIMIT = 256 };

/* Starts all zero. */
typedef struct {
    int status;
    Fields fields;
    int64_t length; /* Content-Length, or -1; set when complete */
    bool complete;  /* the blank line after a final status has come */
    size_t size;    /* so far, interim heads included */
} Head;

/*
 * Takes one line with its ending. Skips interim (1xx) heads and trailers, and joins folded lines.
 * Fails on garbage, differing lengths, a length beside Transfer-Encoding, 101, or past the limits.
 */
bool head_add_line(Head *head, Text line, GError **error);
void head_clear(Head *head);
