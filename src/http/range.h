/* The Range field (RFC 9110 14). */
#pragma once

#include <stdint.h>

typedef enum {
    RANGE_IGNORED, /* invalid, in another unit, or several ranges: the whole body will do */
    RANGE_SATISFIABLE,
    RANGE_UNSATISFIABLE,
} RangeKind;

typedef struct {
    RangeKind kind;
    int64_t offset, length;
} Range;

/* The part that `value` asks for of a body of `size` bytes. */
Range range_parse(const char *value, int64_t size);
