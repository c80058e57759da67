/* A proxy process from start to end: wires the parts together and answers its signals. */
#pragma once

#include "cli/options.h"
#include "sys/files.h"

/*
 * Serves until told to stop, and returns false if it could not start. `folder` is the claimed state
 * folder, and is taken over. If `session` is not negative the proxy is on demand: that socket is
 * its first session, and it stops after its last. The socket is taken over once it has started.
 */
bool instance_run(const Options *options, Config *config, Descriptor folder, Descriptor session,
                  GError **error);
