#include "net/reply.h"

#include <fcntl.h>
#include <microhttpd.h>

enum { READER_BLOCK = 64 * 1024, OWN_FIELDS_SIZE = 200 };

G_STATIC_ASSERT(REPLY_END == MHD_CONTENT_READER_END_OF_STREAM);
G_STATIC_ASSERT(REPLY_BROKEN == MHD_CONTENT_READER_END_WITH_ERROR);

static Reply *reply_new(int status, struct MHD_Response *response)
{
    Reply *reply = g_new(Reply, 1);

    if (!response)
        g_error("out of memory");
    *reply = (Reply){1, status, OWN_FIELDS_SIZE, response};
    return reply;
}

Reply *reply_from_memory(int status, Text body, GDestroyNotify release, void *data)
{
    return reply_new(status, MHD_create_response_from_buffer_with_free_callback_cls(
                                 body.size, (void *)body.data, release, data));
}

Reply *reply_from_reader(int status, int64_t length, ReplyReader read, GDestroyNotify release,
                         void *data)
{
    uint64_t size = length < 0 ? MHD_SIZE_UNKNOWN : (uint64_t)length;

    return reply_new(status, MHD_create_response_from_callback(size, CLAMP(size, 1, READER_BLOCK),
                                                               read, data, release));
}

Reply *reply_from_file(int status, int fd, int64_t offset, int64_t length)
{
    int own = fcntl(fd, F_DUPFD_CLOEXEC, 0);

    if (own < 0)
        return NULL;
    return reply_new(
        status, MHD_create_response_from_fd_at_offset64((uint64_t)length, own, (uint64_t)offset));
}

static ssize_t read_nothing(void *data G_GNUC_UNUSED, uint64_t offset G_GNUC_UNUSED,
                            char *buffer G_GNUC_UNUSED, size_t capacity G_GNUC_UNUSED)
{
    return REPLY_END;
}

Reply *reply_without_body(int status, int64_t length)
{
    Reply *reply = reply_from_reader(status, length, read_nothing, NULL, NULL);

    /* Otherwise 0.9.75 sends a last chunk, which the client takes for the next response. */
    if (length < 0)
        MHD_set_response_options(reply->response, MHD_RF_HTTP_1_0_COMPATIBLE_STRICT, MHD_RO_END);
    return reply;
}

void reply_add_field(Reply *reply, Text name, Text value)
{
    /* libmicrohttpd refuses an empty value, and a space reads as one. */
    MHD_add_response_header(reply->response, name.data, value.size ? value.data : " ");
    reply->head_size += name.size + value.size + sizeof ": \r\n";
}

Reply *reply_ref(Reply *reply)
{
    reply->references++;
    return reply;
}

void reply_unref(Reply *reply)
{
    if (--reply->references > 0)
        return;
    MHD_destroy_response(reply->response);
    g_free(reply);
}

const char *reply_reason(int status)
{
    return MHD_get_reason_phrase_for((unsigned)status);
}
