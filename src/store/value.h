/* The values of an SQL statement's parameters, for SQLite and PostgreSQL alike. All are borrowed.
 */
#pragma once

#include "base/digest.h"

typedef enum { VALUE_END, VALUE_NULL, VALUE_INT, VALUE_TEXT, VALUE_BLOB } ValueKind;

typedef struct {
    ValueKind kind;
    int64_t number;
    Text bytes;
} Value;

/* The parameters in order. A statement that has none takes NULL. */
#define VALUES(...) ((const Value[]){__VA_ARGS__, {.kind = VALUE_END}})

static inline Value value_int(int64_t number)
{
    return (Value){.kind = VALUE_INT, .number = number};
}

/* SQL's NULL for NULL. */
static inline Value value_text(const char *text)
{
    return text ? (Value){.kind = VALUE_TEXT, .bytes = text_of(text)} : (Value){.kind = VALUE_NULL};
}

static inline Value value_blob(const void *data, size_t size)
{
    return (Value){.kind = VALUE_BLOB, .bytes = {size ? data : "", size}};
}
