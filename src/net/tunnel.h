/* A blind tunnel: copies bytes both ways between two sockets until both have finished. */
#pragma once

#include "sys/loop.h"

/* Grants the client's CONNECT and takes over both sockets. The tunnel is listed in `tunnels`. */
void tunnel_open(Loop *loop, GQueue *tunnels, int client, int origin);
void tunnels_close(GQueue *tunnels);
