/* What weir knows about an origin's answer, apart from the bytes of its body. */
#pragma once

#include "base/time.h"
#include "policy/key.h"

typedef struct {
    int status;
    Fields fields;
    Moment sent;     /* when the request left, which dates the copy */
    Span delay;      /* from then until the head came */
    bool asked_gzip; /* the request offered gzip, so a gzip body may be undone for others */
    bool is_data;    /* it passed store-if */
    bool is_costly;  /* it came through an interval or a quota */
    Key key;         /* of the request that fetched it */
    Digest varying;  /* that request's values of the fields that Vary names */
    Digest body;     /* an unkeyed hash of the body as it came */
    WallTime rechecking_since; /* when a refresh first brought nothing new, or 0 */
} Copy;
