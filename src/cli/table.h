/* Text in aligned columns, for standard output. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Table Table;

/* NULL ends the headings. */
Table *table_new(const char *const *headings);

/* Adds the next cell, row after row. Anything that could steer a terminal is replaced. */
void table_add(Table *table, const char *format, ...) G_GNUC_PRINTF(2, 3);

bool table_is_empty(const Table *table);
void table_print(const Table *table);
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)
