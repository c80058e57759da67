/* A message's header fields, in order, with the ones that weir acts on recognised once. */
#pragma once

#include "base/text.h"

#include <stdint.h>

typedef enum {
    FIELD_OTHER,
    FIELD_ACCEPT,
    FIELD_ACCEPT_ENCODING,
    FIELD_ACCEPT_LANGUAGE,
    FIELD_AGE,
    FIELD_AUTHORIZATION,
    FIELD_CACHE_CONTROL,
    FIELD_CONNECTION,
    FIELD_CONTENT_ENCODING,
    FIELD_CONTENT_LENGTH,
    FIELD_CONTENT_LOCATION,
    FIELD_CONTENT_RANGE,
    FIELD_CONTENT_TYPE,
    FIELD_COOKIE,
    FIELD_DATE,
    FIELD_ETAG,
    FIELD_EXPECT,
    FIELD_EXPIRES,
    FIELD_HOST,
    FIELD_IF_MATCH,
    FIELD_IF_MODIFIED_SINCE,
    FIELD_IF_NONE_MATCH,
    FIELD_IF_RANGE,
    FIELD_IF_UNMODIFIED_SINCE,
    FIELD_KEEP_ALIVE,
    FIELD_LAST_MODIFIED,
    FIELD_LINK,
    FIELD_LOCATION,
    FIELD_MAX_FORWARDS,
    FIELD_ORIGIN,
    FIELD_PRAGMA,
    FIELD_PROXY_AUTHORIZATION,
    FIELD_RANGE,
    FIELD_REFERER,
    FIELD_RETRY_AFTER,
    FIELD_SEC_FETCH_SITE,
    FIELD_SET_COOKIE,
    FIELD_TE,
    FIELD_TRANSFER_ENCODING,
    FIELD_UPGRADE,
    FIELD_USER_AGENT,
    FIELD_VARY,
    FIELD_VIA,
    FIELD_WEIR_TOKEN,
    FIELD_WEIR_WAIT,
    FIELD_ID_COUNT /* at most 64 */
} FieldId;

/* Name and value both end in NUL. */
typedef struct {
    Text name, value;
    FieldId id;
} Field;

/* All zero is an empty list that owns what is added to it. */
typedef struct {
    Field *items;
    unsigned count, capacity;
    uint64_t present; /* a bit for each FieldId */
} Fields;

#define FIELD_BIT(id) (UINT64_C(1) << (id))

FieldId field_identify(Text name);

/* A list in the caller's storage whose text is borrowed. It is never edited or cleared. */
Fields fields_borrowing(Field *storage, unsigned capacity);
bool fields_borrow(Fields *fields, Text name, Text value); /* false when full */

void fields_add(Fields *fields, const char *name, const char *value);
void fields_add_text(Fields *fields, Text name, Text value);
void fields_add_printf(Fields *fields, const char *name, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
void fields_set(Fields *fields, const char *name, const char *value);
void fields_replace_value(Fields *fields, unsigned index, const char *value);
void fields_remove(Fields *fields, const char *name);
void fields_remove_known(Fields *fields, uint64_t bits); /* of FIELD_BIT() */
Fields fields_copy(const Fields *fields);
void fields_clear(Fields *fields);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fields, fields_clear)

static inline bool fields_have(const Fields *fields, FieldId id)
{
    return fields->present >> id & 1;
}

/* The first value, or NULL. */
const char *fields_get(const Fields *fields, FieldId id);
const char *fields_find(const Fields *fields, const char *name);

/* Removes each field for which `matches` is true, in one pass. */
void fields_remove_if(Fields *fields, bool (*matches)(const Field *field, const void *data),
                      const void *data);

/* Walks the comma-separated members of a field, across all its lines. */
typedef struct {
    const Fields *fields;
    FieldId id;
    unsigned next;
    Text rest;
} Members;

Members fields_members(const Fields *fields, FieldId id);
bool members_next(Members *members, Text *member);

/* Whether `word` is a member, whatever its letter case. */
bool fields_have_member(const Fields *fields, FieldId id, const char *word);

/* Whether the field is for the next hop alone, whatever Connection says. */
bool field_is_hop_by_hop(const Field *field);

/* RFC 9110 7.6.1: the fixed hop-by-hop fields, and those that Connection names. */
void fields_remove_hop_by_hop(Fields *fields);
