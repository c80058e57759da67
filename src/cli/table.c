#include "cli/table.h"

#include <stdio.h>

enum { GAP = 2, MAX_PADDED_WIDTH = 60 }; /* a longer cell pushes only its own row aside */

struct Table {
    unsigned columns;
    GPtrArray *cells;
};

Table *table_new(const char *const *headings)
{
    Table *table = g_new(Table, 1);

    *table = (Table){0, g_ptr_array_new_with_free_func(g_free)};
    for (; headings[table->columns]; table->columns++)
        table_add(table, "%s", headings[table->columns]);
    return table;
}

void table_add(Table *table, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *cell = g_string_new("");
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);

        g_string_append_unichar(cell, g_unichar_isprint(character) ? character : '?');
    }
    g_ptr_array_add(table->cells, g_string_free(cell, false));
}

bool table_is_empty(const Table *table)
{
    return table->cells->len == table->columns;
}

static int width_of(const Table *table, unsigned cell)
{
    return (int)g_utf8_strlen(table->cells->pdata[cell], -1);
}

void table_print(const Table *table)
{
    g_autofree int *widths = g_new0(int, table->columns);
    g_autoptr(GString) row = g_string_new("");

    for (unsigned i = 0; i < table->cells->len; i++)
        if (width_of(table, i) <= MAX_PADDED_WIDTH)
            widths[i % table->columns] = MAX(widths[i % table->columns], width_of(table, i));
    for (unsigned i = 0; i < table->cells->len; i++) {
        int padding = MAX(widths[i % table->columns] - width_of(table, i), 0) + GAP;

        g_string_append_printf(row, "%s%*s", (char *)table->cells->pdata[i], padding, "");
        if ((i + 1) % table->columns == 0) {
            puts(g_strchomp(row->str));
            g_string_truncate(row, 0);
        }
    }
}

void table_free(Table *table)
{
    g_ptr_array_unref(table->cells);
    g_free(table);
}
