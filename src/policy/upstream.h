/*
 * A request's fields and parameters as the origin will see them: the client's, less those that stop
 * here, and then the configured ones. The key, the redaction and the forwarded request all read it
 * through here, so they cannot disagree. Allocates nothing.
 */
#pragma once

#include "http/request.h"
#include "policy/rulebook.h"

typedef struct {
    const Fields *fields;
    const GPtrArray *additions; /* or NULL */
    uint64_t skipped;
    unsigned next;
    bool names_hops; /* Connection may name further fields */
    bool is_added;   /* of the latest field: it is a configured one */
} FieldWalk;

/* Leaves out the client's fields whose FIELD_BIT() is in `skipped`. */
FieldWalk upstream_fields(const Request *request, const Route *route, uint64_t skipped);
bool upstream_next_field(FieldWalk *walk, Field *field);

/* Still percent-encoded. */
typedef struct {
    Text name, value;
    bool has_value;
} Parameter;

typedef struct {
    Text rest;
    const GPtrArray *additions; /* or NULL */
    unsigned next;
    bool is_added;
} ParameterWalk;

ParameterWalk upstream_parameters(const Url *url, const Route *route);
bool upstream_next_parameter(ParameterWalk *walk, Parameter *parameter);

/* Whether a client's own Authorization goes to the origin and sets it apart from other clients. */
bool upstream_is_authorized(const Request *request, const Route *route);

/* Whether a list of header names, such as `ignored_headers`, has this one. */
bool upstream_is_listed(const GPtrArray *names, Text name);

/* Whether `ignore` leaves a parameter of this name out of the key. */
bool upstream_is_ignored(const Settings *settings, Text parameter);
