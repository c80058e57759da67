/* A request under a config, and the copies that answers to it make. */
#pragma once

#include "../config/configs.h"
#include "../http/messages.h"
#include "policy/storing.h"

/* Answers are dated from here: a Monday, at noon UTC. */
#define NOON "Mon, 04 Jan 2027 12:00:00 GMT"
#define SOME_URL "https://a.test/x"

static inline Moment after(int64_t seconds)
{
    return (Moment){{span_seconds(1799064000 + seconds).us}, span_seconds(1000000 + seconds), 1};
}

typedef struct {
    Config *config;
    Request *request;
    DigestKey secret;
    Lookup lookup;
} Caller;

static inline Caller *caller_with_body(const char *config, const char *method, const char *url,
                                       const char *lines, const char *body)
{
    g_auto(Fields) fields = fields_from(lines);
    Caller *caller = g_new0(Caller, 1);

    caller->config = config_from(config);
    caller->request = request_new(method, url, &fields, NULL);
    if (*body) {
        caller->request->body_size = (int64_t)strlen(body);
        caller->request->body = digest_of(NULL, body, strlen(body));
    }
    caller->secret = digest_key((uint8_t[DIGEST_SECRET_SIZE]){1});
    const Route *route = route_of(caller->config, url);
    caller->lookup = (Lookup){caller->request, route, &caller->secret,
                              key_of(&caller->secret, caller->request, route)};
    return caller;
}

static inline Caller *caller_new(const char *config, const char *lines)
{
    return caller_with_body(config, "GET", SOME_URL, lines, "");
}

static inline const Settings *caller_settings(const Caller *caller)
{
    return &caller->lookup.route->settings;
}

static inline void caller_free(Caller *caller)
{
    g_autoptr(Config) config = caller->config;

    request_free(caller->request);
    g_free(caller);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Caller, caller_free)

static inline void forget_copy(Copy *copy)
{
    fields_clear(&copy->fields);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Copy, forget_copy)

static inline Copy answer_at(const Caller *caller, Moment sent, int status, const char *lines,
                             const char *body)
{
    g_auto(Fields) fields = fields_from(lines);
    Forward forward = forward_plan(caller->request, caller->lookup.route, NULL, "weir");
    Evidence evidence = {status, &fields, text_of(body)};
    Copy copy = storing_describe(&caller->lookup, &forward, &evidence, sent, SPAN_ZERO);

    copy.body = digest_of(NULL, body, strlen(body));
    forward_clear(&forward);
    return copy;
}

static inline Copy answer(const Caller *caller, const char *lines)
{
    return answer_at(caller, after(0), 200, lines, "");
}
