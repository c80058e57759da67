#include "proxy/stream.h"

#include "http/gzip.h"

enum { ENCODED_BLOCK = 16 * 1024 };

/* The writer's thread holds a reference while the client waits for more. */
typedef struct {
    Loop *loop;
    Client *client; /* NULL once its reply is gone */
    Spool *body;
    int64_t offset;
    Gunzip *gunzip; /* with the next two, only if it decodes */
    char *block;
    Text encoded;
} Stream;

static void stream_clear(gpointer data)
{
    Stream *stream = data;

    spool_unref(stream->body);
    g_clear_pointer(&stream->gunzip, gunzip_free);
    g_free(stream->block);
}

static void on_reply_gone(void *data)
{
    ((Stream *)data)->client = NULL;
    g_rc_box_release_full(data, stream_clear);
}

static void resume(void *data)
{
    Stream *stream = data;

    if (stream->client)
        client_resume(stream->client);
    g_rc_box_release_full(stream, stream_clear);
}

static void on_more(void *data)
{
    loop_post(((Stream *)data)->loop, resume, data);
}

static ssize_t read_spool(Stream *stream, char *buffer, size_t capacity)
{
    ssize_t size = spool_read(stream->body, stream->offset, buffer, capacity);

    if (size == SPOOL_WAIT) {
        if (!client_suspend(stream->client))
            return REPLY_BROKEN;
        spool_notify(stream->body, stream->offset, on_more, g_rc_box_acquire(stream));
        return 0;
    }
    if (size <= 0)
        return size == SPOOL_END ? REPLY_END : REPLY_BROKEN;
    stream->offset += size;
    return size;
}

static ssize_t read_decoded(Stream *stream, char *buffer, size_t capacity)
{
    for (;;) {
        ssize_t size = gunzip_decode(stream->gunzip, &stream->encoded, buffer, capacity);
        if (size != 0)
            return size < 0 ? REPLY_BROKEN : size;
        size = read_spool(stream, stream->block, ENCODED_BLOCK);
        if (size == REPLY_END && stream->offset > 0 && !gunzip_is_complete(stream->gunzip))
            return REPLY_BROKEN;
        if (size <= 0)
            return size;
        stream->encoded = (Text){stream->block, (size_t)size};
    }
}

static ssize_t on_read(void *data, uint64_t position G_GNUC_UNUSED, char *buffer, size_t capacity)
{
    Stream *stream = data;

    return (stream->gunzip ? read_decoded : read_spool)(stream, buffer, capacity);
}

Reply *stream_reply(Loop *loop, Client *client, Spool *body, const View *view)
{
    Stream *stream = g_rc_box_new(Stream);

    *stream = (Stream){loop, client, spool_ref(body), view->offset, NULL, NULL, {"", 0}};
    if (view->decoded) {
        stream->gunzip = gunzip_new();
        stream->block = g_malloc(ENCODED_BLOCK);
    }
    return reply_from_reader(view->status, view->length, on_read, on_reply_gone, stream);
}
