#include "http/conditional.h"

#include "http/date.h"

bool conditional_is_weak(const char *etag)
{
    return etag[0] == 'W' && etag[1] == '/';
}

static Text opaque_part(Text etag)
{
    return etag.size > 2 && conditional_is_weak(etag.data) ? (Text){etag.data + 2, etag.size - 2}
                                                           : etag;
}

static bool matches_any_etag(const Fields *request, const char *etag)
{
    Members tags = fields_members(request, FIELD_IF_NONE_MATCH);
    Text tag;

    while (members_next(&tags, &tag))
        if (text_is(tag, "*") || (etag && text_equal(opaque_part(tag), opaque_part(text_of(etag)))))
            return true;
    return false;
}

bool conditional_is_unmodified(const Fields *request, const Fields *response, WallTime now)
{
    FieldId changed = fields_have(response, FIELD_LAST_MODIFIED) ? FIELD_LAST_MODIFIED : FIELD_DATE;
    WallTime since, modified;

    if (fields_have(request, FIELD_IF_NONE_MATCH))
        return matches_any_etag(request, fields_get(response, FIELD_ETAG));
    return date_parse(fields_get(request, FIELD_IF_MODIFIED_SINCE), now, &since) &&
           date_parse(fields_get(response, changed), now, &modified) && modified.us <= since.us;
}

/* RFC 9110 8.8.2.2: a date is strong only if the response was made in a later second. */
static bool is_strong_date(WallTime time, const Fields *response, WallTime now)
{
    WallTime modified, date;

    return date_parse(fields_get(response, FIELD_LAST_MODIFIED), now, &modified) &&
           date_parse(fields_get(response, FIELD_DATE), now, &date) && modified.us == time.us &&
           modified.us < date.us;
}

bool conditional_allows_range(const Fields *request, const Fields *response, WallTime now)
{
    const char *validator = fields_get(request, FIELD_IF_RANGE);
    WallTime time;

    if (!validator)
        return true;
    if (date_parse(validator, now, &time))
        return is_strong_date(time, response, now);
    return !conditional_is_weak(validator) &&
           g_strcmp0(validator, fields_get(response, FIELD_ETAG)) == 0;
}
