#include "base/log.h"

#include <stdio.h>

void log_line(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *stamp = g_date_time_format(now, "%FT%T");
    g_autoptr(GString) line = g_string_new(stamp);

    g_string_append_printf(line, ".%03dZ ", g_date_time_get_microsecond(now) / 1000);
    for (const char *at = message; *at; at++) {
        if (g_ascii_iscntrl(*at))
            g_string_append_printf(line, "\\x%02x", (unsigned)*at);
        else
            g_string_append_c(line, *at);
    }
    g_string_append_c(line, '\n');
    (void)fputs(line->str, stderr);
}
