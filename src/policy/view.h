/* What one client gets of a whole answer, given its conditionals, range and codings. */
#pragma once

#include "policy/copy.h"

typedef struct {
    int status;     /* the copy's own, 304, 206 or 416 */
    bool decoded;   /* gzip is undone on the way, so the length is not known */
    int64_t offset; /* into the body */
    int64_t length; /* -1 if not known; for a 304, that of the body it stands for */
} View;

/* `size` is the body's, or -1 while it is not known. On the path of every hit. */
View view_choose(const Request *request, const Copy *copy, int64_t size);

/* Whether view_fields() would give just the copy's fields. */
bool view_is_plain(const View *view, const Copy *copy);

/* The response's fields, less those that weir adds to every answer. */
Fields view_fields(const View *view, const Copy *copy, int64_t size);
