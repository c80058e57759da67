/* The status in Prometheus's text format. Pure. */
#pragma once

#include "base/json.h"

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

char *metrics_format(const json_t *status);
