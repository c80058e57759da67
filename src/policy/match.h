/* The patterns of `match` and `tunnel`: a host, a path and query parameters. */
#pragma once

#include "http/url.h"
#include "policy/glob.h"

typedef struct {
    Glob *name;
    uint16_t port; /* 0 for any */
} HostPattern;

/* "api.example.com", "*.example.com:8443", "[::1]". */
HostPattern *host_pattern_parse(Text text, GError **error);
void host_pattern_free(HostPattern *pattern);

/* A port of 0 stands for any port of the host. */
bool host_pattern_matches(const HostPattern *pattern, const char *host, uint16_t port);

typedef struct {
    HostPattern *host; /* or NULL */
    Glob *path;
    GArray *parameters;
    uint64_t traits; /* bits that match_traits() has for every URL that matches */
} Match;

/* An error never quotes the text, where a key may stand. */
Match *match_parse(const char *text, GError **error);
void match_free(Match *match);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Match, match_free)

/* A URL made ready for matching. */
typedef struct {
    const Url *url;
    Text path;     /* decoded */
    char *scratch; /* room for all of the query */
} Subject;

/* A one-word summary of the host, last segment and query values, which rules out most patterns. */
uint64_t match_traits(const Subject *subject, bool with_parameters);

bool match_accepts(const Match *match, const Subject *subject);

/* True only if `match` accepts all that `other` does. */
bool match_covers(const Match *match, const Match *other);

/* Whether a path holds an escape, or may hold a dot segment or an empty one. */
bool match_path_is_odd(Text path);

/* Takes dot segments and empty ones out of a path, in place, and returns its new size. */
size_t match_resolve_path(char *path, size_t size);
