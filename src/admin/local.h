/* weir's own URLs: the status page, and what lies under /_weir/. */
#pragma once

#include "proxy/proxy.h"

/* A LocalHandler. */
Answer *local_answer(Proxy *proxy, const Request *request);
