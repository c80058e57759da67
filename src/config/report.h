/* Collects a config's mistakes and warnings, each with its place. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum { REPORT_MAX_LINES = 50 };

typedef struct {
    const char *file;      /* or an option, such as "-o" */
    unsigned line, column; /* from 1; a line of 0 has no position */
} Place;

/* Starts all zero. */
typedef struct {
    GArray *notes;
    unsigned count; /* with those left out for want of room */
} Report;

void report_add(Report *report, Place place, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* "file:line:column: message" strings, in the order of the file. */
GPtrArray *report_lines(Report *report);

/* True if the report is empty. Otherwise the error has a line for each note. */
bool report_is_clean(Report *report, GError **error);

void report_clear(Report *report);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Report, report_clear)

char *place_format(Place place); /* without the column */
