#include "policy/view.h"

#include "http/conditional.h"
#include "http/gzip.h"
#include "http/range.h"

#include <inttypes.h>

/* A gzip body that came unasked is how the origin answers everyone. */
static bool needs_decoding(const Request *request, const Copy *copy, int64_t size)
{
    return copy->asked_gzip && fields_have(&copy->fields, FIELD_CONTENT_ENCODING) && size != 0 &&
           copy->status != 204 && gzip_is_used(&copy->fields) &&
           !gzip_is_accepted(&request->fields);
}

/* Origins that compress on the fly serve no parts of the result, which no client could decode. */
static bool has_parts(const Copy *copy)
{
    return copy->status == 200 &&
           (!gzip_is_used(&copy->fields) ||
            g_strcmp0(fields_find(&copy->fields, "Accept-Ranges"), "bytes") == 0);
}

/* Where the part can't be found at once, the whole body is a valid answer too. */
static void apply_range(View *view, const Request *request, const Copy *copy)
{
    const char *wanted = fields_get(&request->fields, FIELD_RANGE);

    if (!wanted || !has_parts(copy) || view->length < 0 || !request_is(request, "GET") ||
        !conditional_allows_range(&request->fields, &copy->fields, copy->sent.wall))
        return;

    Range range = range_parse(wanted, view->length);
    if (range.kind != RANGE_IGNORED)
        *view = (View){.status = range.kind == RANGE_SATISFIABLE ? 206 : 416,
                       .offset = range.offset,
                       .length = range.length};
}

View view_choose(const Request *request, const Copy *copy, int64_t size)
{
    const uint64_t narrowing = FIELD_BIT(FIELD_IF_NONE_MATCH) | FIELD_BIT(FIELD_IF_MODIFIED_SINCE) |
                               FIELD_BIT(FIELD_RANGE);
    bool decoded = needs_decoding(request, copy, size);
    View view = {.status = copy->status, .decoded = decoded, .length = decoded ? -1 : size};

    if (!(request->fields.present & narrowing) || copy->status >= 300 || !request_is_read(request))
        return view;
    /* An error inside a 200 must not pass for "what you have is current". */
    if (copy->is_data &&
        conditional_is_unmodified(&request->fields, &copy->fields, copy->sent.wall))
        view.status = 304;
    else
        apply_range(&view, request, copy);
    return view;
}

bool view_is_plain(const View *view, const Copy *copy)
{
    return view->status == copy->status && !view->decoded;
}

/* RFC 9110 8.8.1: other bytes may not carry the same strong validator. */
static void describe_decoded(Fields *fields)
{
    const char *etag = fields_get(fields, FIELD_ETAG);

    if (etag && !conditional_is_weak(etag)) {
        g_autofree char *weak = g_strconcat("W/", etag, NULL);

        fields_set(fields, "ETag", weak);
    }
    if (!fields_have_member(fields, FIELD_VARY, "Accept-Encoding"))
        fields_add(fields, "Vary", "Accept-Encoding");
    fields_remove(fields, "Content-Encoding");
    fields_remove(fields, "Accept-Ranges");
    fields_remove(fields, "Repr-Digest");
    fields_remove(fields, "Digest");
}

Fields view_fields(const View *view, const Copy *copy, int64_t size)
{
    const uint64_t content = FIELD_BIT(FIELD_CONTENT_TYPE) | FIELD_BIT(FIELD_CONTENT_ENCODING);
    const uint64_t lifetime = FIELD_BIT(FIELD_CACHE_CONTROL) | FIELD_BIT(FIELD_EXPIRES);
    Fields fields = fields_copy(&copy->fields);

    if (view_is_plain(view, copy))
        return fields;
    fields_remove_known(&fields, FIELD_BIT(FIELD_CONTENT_LENGTH) | FIELD_BIT(FIELD_CONTENT_RANGE));
    fields_remove(&fields, "Content-Digest");
    fields_remove(&fields, "Content-MD5");
    if (view->decoded)
        describe_decoded(&fields);

    if (view->status == 206) {
        fields_add_printf(&fields, "Content-Range", "bytes %" PRId64 "-%" PRId64 "/%" PRId64,
                          view->offset, view->offset + view->length - 1, size);
    } else if (view->status == 416) {
        fields_remove_known(&fields, content | lifetime);
        fields_add_printf(&fields, "Content-Range", "bytes */%" PRId64, size);
    } else if (view->status == 304) {
        fields_remove_known(&fields, content);
    }
    return fields;
}
