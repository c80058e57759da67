#include "http/connect.h"

#include "base/error.h"
#include "http/admission.h"

size_t connect_head_size(Text bytes)
{
    for (size_t i = 2; i < bytes.size; i++) {
        const char *at = bytes.data + i;
        if (at[0] == '\n' && (at[-1] == '\n' || (at[-1] == '\r' && at[-2] == '\n')))
            return i + 1;
    }
    return 0;
}

static bool parse_request_line(char *line, Origin *target, GError **error)
{
    g_auto(GStrv) words = g_strsplit(g_strchomp(line), " ", 4);

    if (g_strv_length(words) != 3 || strcmp(words[0], "CONNECT") != 0 ||
        (strcmp(words[2], "HTTP/1.1") != 0 && strcmp(words[2], "HTTP/1.0") != 0))
        return error_set(error, ERROR_INVALID, "expected \"CONNECT HOST:PORT HTTP/1.1\"");
    return url_parse_authority(text_of(words[1]), true, target, error);
}

static bool parse_field(char *line, Fields *fields, GError **error)
{
    char *colon = strchr(line, ':');

    if (!colon)
        return error_set(error, ERROR_INVALID, "a header has no colon");
    *colon = '\0';
    fields_add(fields, line, g_strstrip(colon + 1));
    return true;
}

bool connect_parse(Text head, Origin *target, Fields *fields, GError **error)
{
    int64_t length;

    if (head.size == 0 || memchr(head.data, '\0', head.size))
        return error_set(error, ERROR_INVALID, "the head is empty or has a NUL byte");

    g_autofree char *text = g_strndup(head.data, head.size);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    if (!parse_request_line(lines[0], target, error))
        return false;
    for (char **line = lines + 1; *line && *g_strchomp(*line); line++)
        if (!parse_field(*line, fields, error))
            return false;
    if (!admission_check("CONNECT", fields, &length, error))
        return false;
    return length == 0 || error_set(error, ERROR_INVALID, "CONNECT cannot have a body");
}
