/* The table of settings: where each may stand, how it is read, and where its value goes. */
#pragma once

#include "config/config.h"

typedef enum { AT_TOP = 1, AT_API = 2, AT_RULE = 4, ANYWHERE = 7 } Scope;

typedef struct {
    Span span;
    bool per_url;
} Interval;

typedef struct {
    FreshKind kind;
    GPtrArray *weeks; /* Week; may be NULL */
    Span lifetime;
} Fresh;

typedef struct {
    Span every, during;
} Recheck;

typedef struct {
    GPtrArray *parameters, *headers; /* either may be NULL */
} Ignored;

/* The value of every setting. Inheriting one is copying its field. */
typedef struct {
    Config config;
    Settings settings;
    Interval interval;
    GPtrArray *quotas;
    unsigned concurrency;
    Fresh fresh;
    GTimeZone *zone;
    GHashTable *holidays;
    Recheck recheck;
    Ignored ignored;
    GPtrArray *urls, *watches;
    char *preset, *api;
    Match *match;
} Values;

/* One line's value on its way into a field. */
typedef struct {
    const char *text; /* not empty; ${NAME} is filled in */
    const ConfigSource *source;
    const char *folder; /* what a relative path starts from */
    Scope scope;
    Pool *pool;

    size_t fault;     /* out: the offset of a mistake */
    GString *meaning; /* out: one spelling of the value; left empty, the text serves */
} Reading;

/* A repeatable setting adds to its field. */
typedef bool ValueReader(Reading *reading, void *field, GError **error);

typedef enum {
    LIST = 1 << 0,        /* the field is a GPtrArray, which is never NULL */
    REPEATABLE = 1 << 1,  /* several lines add up */
    CLEARABLE = 1 << 2,   /* "none" undoes what would be inherited */
    PRIVATE = 1 << 3,     /* may hold a secret: is never shown, and its reader never quotes it */
    DISPENSABLE = 1 << 4, /* matters only for serving, so an outline needs none of its variables */
} SettingFlags;

typedef struct {
    const char *name;
    Scope scope;
    unsigned flags; /* SettingFlags */
    ValueReader *read;
    size_t offset, size;  /* of its field in Values */
    const char *fallback; /* the default, or NULL */
} Setting;

enum { SETTING_COUNT = 41 };

/* Ended by a NULL name. */
extern const Setting setting_table[];

const Setting *setting_find(const char *name);

static inline void *setting_field(const Setting *setting, Values *values)
{
    return (char *)values + setting->offset;
}
