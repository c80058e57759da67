/* What a purge selects, in a form that holds no credential and that other instances can apply. */
#pragma once

#include "policy/glob.h"
#include "store/cache.h"
#include "store/record.h"

/* 0 and NULL select everything. */
typedef struct {
    Tag url;
    char *glob;  /* redacted */
    char *hosts; /* between spaces: "host/port", "host/0" for any port, "!host/port" for not that */
    Glob *pattern;
} Filter;

Filter *filter_new(Tag url, const char *glob, const char *hosts);
Filter *filter_of_purge(const Purge *purge, const DigestKey *secret);
void filter_free(Filter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Filter, filter_free)

bool filter_selects_all(const Filter *filter);
bool filter_selects(const Filter *filter, const Label *label);
