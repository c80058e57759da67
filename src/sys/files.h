/* Small files that others may be reading, and paths of any length for Unix sockets. */
#pragma once

#include "base/text.h"

#include <sys/un.h>

/* Writes a private file whole and durably, unless another process has made it first. */
bool files_create(const char *path, Text contents, GError **error);

/* Replaces a private file in one step, unless it already has these contents. */
bool files_update(const char *path, Text contents, GError **error);

/* The address of the socket `name` in the open `folder`, however long the folder's path is. */
struct sockaddr_un files_socket_address(int folder, const char *name);

/* Fills any closed standard stream, so that no file takes its place and is written over. */
void files_reserve_streams(void);

/* Lets the process open as many descriptors as the system allows it. */
void files_raise_limit(void);

/* A descriptor that g_auto() closes. Negative for none. */
typedef int Descriptor;
void descriptor_close(Descriptor fd);
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(Descriptor, descriptor_close, -1)
