/* Warnings: what a valid config asks for that can never happen. */
#pragma once

#include "config/config.h"

/* A new list of strings. */
GPtrArray *advice_on(const Config *config, char **environment);
