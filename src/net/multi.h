/* Drives libcurl's multi interface from a Loop. */
#pragma once

#include "sys/loop.h"

#include <curl/curl.h>

typedef struct Multi Multi;

/* `done` is called outside libcurl, so it may remove handles. */
Multi *multi_new(Loop *loop, void (*done)(CURL *easy, CURLcode code), GError **error);
void multi_free(Multi *multi);

void multi_add(Multi *multi, CURL *easy);
void multi_remove(Multi *multi, CURL *easy);
