/* A response as libmicrohttpd sends it. One thread may send it to any number of clients. */
#pragma once

#include "base/text.h"

#include <stdint.h>
#include <sys/types.h>

typedef struct {
    unsigned references;
    int status;
    size_t head_size;
    struct MHD_Response *response;
} Reply;

enum { REPLY_END = -1, REPLY_BROKEN = -2 };

/* Returns the bytes read, one of the above, or 0 after suspending the client. */
typedef ssize_t (*ReplyReader)(void *data, uint64_t offset, char *buffer, size_t capacity);

/* `release` gets `data` when the reply is gone. A `length` of -1 is not known. */
Reply *reply_from_memory(int status, Text body, GDestroyNotify release, void *data);
Reply *reply_from_reader(int status, int64_t length, ReplyReader read, GDestroyNotify release,
                         void *data);

/* NULL if descriptors have run out. */
Reply *reply_from_file(int status, int fd, int64_t offset, int64_t length);

/* For HEAD and 304, which state the length of a body that they do not have. */
Reply *reply_without_body(int status, int64_t length);

void reply_add_field(Reply *reply, Text name, Text value);
Reply *reply_ref(Reply *reply);
void reply_unref(Reply *reply);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reply, reply_unref)

const char *reply_reason(int status);
