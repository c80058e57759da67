/* What weir would do with a request, and why, in words. Nothing is sent or changed. */
#pragma once

#include "admin/control.h"

/* Takes {"method", "url", "headers": ["Name: value", ...]}. The URL may be an API's NAME/path. */
Request *explanation_request(const Rulebook *rulebook, const json_t *arguments, GError **error);

/* `found` is what the cache has for the request. */
char *explanation_of(const Config *config, Keeper *keeper, const Request *request, Found found);

/* Those two as a control command, under the running proxy's config. The result is the text. */
void explanation_answer(ControlCall *call, Proxy *proxy, json_t *arguments);
