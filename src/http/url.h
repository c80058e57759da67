/* http and https URLs: one spelling for each host, and the rest kept as it was written. */
#pragma once

#include "base/text.h"

#include <stdint.h>

enum { HOST_SIZE = 256 };

typedef struct {
    bool https;
    uint16_t port;
    /*
     * Lower case with no trailing dot. An address, however it was spelt (127.1, 0x7f000001,
     * ::ffff:127.0.0.1), is in its usual form, and has no brackets.
     */
    char host[HOST_SIZE];
} Origin;

typedef struct {
    Origin origin;
    Text path;  /* borrowed; "/" if there was none */
    Text query; /* borrowed, without the "?"; data is NULL if there was no "?" */
} Url;

/*
 * These three allocate nothing when they succeed. They refuse other schemes, userinfo, spaces and
 * control characters, and drop a fragment. An error never quotes the path, query or userinfo.
 */
bool url_parse(const char *text, Url *url, GError **error);
bool url_parse_authority(Text authority, bool https, Origin *origin, GError **error);
bool url_parse_target(const char *target, Url *url, GError **error); /* sets path and query only */

bool origin_equal(const Origin *a, const Origin *b);

/* host[:port], with brackets and without a default port, as Host wants it. */
char *origin_authority(const Origin *origin);
char *origin_format(const Origin *origin); /* with its scheme */
char *url_format(const Url *url);

/* Resolves a Location or the like (RFC 3986 section 5). NULL if it is no http(s) URL. */
char *url_resolve(const Url *base, const char *reference);

/*
 * Takes the next name[=value] off the front of `query`, undecoded. False at the end. The whole
 * parameter runs from the start of `name` to the end of `value`.
 */
bool url_next_parameter(Text *query, Text *name, Text *value);

/* These undo percent-escapes. They leave "+", and a "%" that starts no escape, as they are. */
bool url_equal_decoded(Text a, Text b);
char *url_decode(Text text);

/*
 * Orders parameters' names. Those that some server would take for one name are equal: "a", "A",
 * "%61" and "a[b]".
 */
int url_compare_names(Text a, Text b);
