#include "config/report.h"

#include "base/error.h"

#include <string.h>

typedef struct {
    Place place;
    char *text;
} Note;

char *place_format(Place place)
{
    return place.line ? g_strdup_printf("%s:%u", place.file, place.line) : g_strdup(place.file);
}

static void note_clear(void *data)
{
    g_free(((Note *)data)->text);
}

/* An inherited setting can earn the same note many times. */
static bool has_note(const Report *report, const char *text)
{
    for (unsigned i = 0; i < report->notes->len; i++)
        if (strcmp(g_array_index(report->notes, Note, i).text, text) == 0)
            return true;
    return false;
}

void report_add(Report *report, Place place, const char *format, ...)
{
    va_list arguments;

    if (!report->notes) {
        report->notes = g_array_new(false, false, sizeof(Note));
        g_array_set_clear_func(report->notes, note_clear);
    }
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autofree char *text =
        place.line ? g_strdup_printf("%s:%u:%u: %s", place.file, place.line, place.column, message)
                   : g_strdup_printf("%s: %s", place.file, message);
    if (has_note(report, text) || ++report->count > REPORT_MAX_LINES)
        return;

    Note note = {place, g_steal_pointer(&text)};
    g_array_append_val(report->notes, note);
}

static int compare_notes(gconstpointer left, gconstpointer right)
{
    const Place *a = &((const Note *)left)->place, *b = &((const Note *)right)->place;
    int order = strcmp(a->file, b->file);

    return order ? order : (int)a->line - (int)b->line;
}

GPtrArray *report_lines(Report *report)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);

    if (report->count == 0)
        return lines;
    g_array_sort(report->notes, compare_notes);
    for (unsigned i = 0; i < report->notes->len; i++)
        g_ptr_array_add(lines, g_strdup(g_array_index(report->notes, Note, i).text));
    if (report->count > REPORT_MAX_LINES)
        g_ptr_array_add(lines, g_strdup_printf("and %u more", report->count - REPORT_MAX_LINES));
    return lines;
}

bool report_is_clean(Report *report, GError **error)
{
    if (report->count == 0)
        return true;

    g_autoptr(GPtrArray) lines = report_lines(report);
    g_ptr_array_add(lines, NULL);
    g_autofree char *message = g_strjoinv("\n", (char **)lines->pdata);
    return error_set(error, ERROR_INVALID, "%s", message);
}

void report_clear(Report *report)
{
    g_clear_pointer(&report->notes, g_array_unref);
}
