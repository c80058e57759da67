#include "admin/message.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

void message_append(GString *output, json_t *message)
{
    char *line = json_dumps(message, JSON_COMPACT | JSON_DIGITS);

    g_string_append(output, line);
    g_string_append_c(output, '\n');
    free(line);
    json_decref(message);
}

bool message_take(GString *input, json_t **message)
{
    const char *end = memchr(input->str, '\n', input->len);

    if (!end)
        return false;
    *message = json_loadb(input->str, (size_t)(end - input->str), 0, NULL);
    g_string_erase(input, 0, end - input->str + 1);
    return true;
}

ssize_t message_receive(int fd, GString *input)
{
    char buffer[64 * 1024];
    ssize_t size = read(fd, buffer, sizeof(buffer));

    if (size > 0)
        g_string_append_len(input, buffer, size);
    return size;
}

ssize_t message_send(int fd, GString *output)
{
    ssize_t size = send(fd, output->str, output->len, MSG_NOSIGNAL);

    if (size > 0)
        g_string_erase(output, 0, size);
    return size;
}
