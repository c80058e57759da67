#include "sys/terminal.h"

#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

LiveLine live_line_new(void)
{
    return (LiveLine){.is_shown =
                          isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0};
}

/* A job in the background must not write over the prompt. */
static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);

    return foreground > 0 && foreground != getpgrp();
}

void live_line_show(LiveLine *line, const char *format, ...)
{
    char text[sizeof line->text];
    struct winsize size = {0};
    va_list arguments;

    va_start(arguments, format);
    g_vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!line->is_shown || strcmp(text, line->text) == 0 || is_in_background())
        return;
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    fprintf(stderr, ERASE_LINE "%.*s", size.ws_col > 0 ? size.ws_col - 1 : (int)sizeof text, text);
    g_strlcpy(line->text, text, sizeof line->text);
}

void live_line_clear(LiveLine *line)
{
    if (line->text[0] != '\0')
        fprintf(stderr, ERASE_LINE);
    line->text[0] = '\0';
}
