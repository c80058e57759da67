#include "http/admission.h"

#include "base/error.h"
#include "http/syntax.h"

static bool check_field(const Field *field, uint64_t *seen, GError **error)
{
    const uint64_t single = FIELD_BIT(FIELD_HOST) | FIELD_BIT(FIELD_CONTENT_LENGTH) |
                            FIELD_BIT(FIELD_TRANSFER_ENCODING);
    uint64_t bit = FIELD_BIT(field->id);

    if (field->id == FIELD_OTHER && !syntax_is_token(field->name))
        return error_set(error, ERROR_INVALID,
                         "a header's name is empty, or has a space or another character that "
                         "names may not have");
    if (memchr(field->value.data, '\r', field->value.size))
        return error_set(error, ERROR_INVALID, "the header %s has a bare carriage return",
                         field->name.data);
    if (*seen & single & bit)
        return error_set(error, ERROR_INVALID, "the header %s is repeated; send it once",
                         field->name.data);
    *seen |= bit;
    return true;
}

static bool find_length(const Fields *fields, int64_t *length, GError **error)
{
    bool has_length = fields_have(fields, FIELD_CONTENT_LENGTH);
    guint64 stated = 0;

    if (fields_have(fields, FIELD_TRANSFER_ENCODING)) {
        if (has_length)
            return error_set(error, ERROR_INVALID,
                             "the request has both Content-Length and Transfer-Encoding; send one");
        if (!text_is(text_of(fields_get(fields, FIELD_TRANSFER_ENCODING)), "chunked"))
            return error_set(error, ERROR_INVALID, "Transfer-Encoding can only be \"chunked\"");
        *length = -1;
        return true;
    }
    if (has_length && !g_ascii_string_to_unsigned(fields_get(fields, FIELD_CONTENT_LENGTH), 10, 0,
                                                  INT64_MAX, &stated, NULL))
        return error_set(error, ERROR_INVALID, "Content-Length is not a number");
    *length = (int64_t)stated;
    return true;
}

bool admission_check(const char *method, const Fields *fields, int64_t *length, GError **error)
{
    uint64_t seen = 0;

    if (!syntax_is_token(text_of(method)))
        return error_set(error, ERROR_INVALID, "the method is not a valid name");
    for (unsigned i = 0; i < fields->count; i++)
        if (!check_field(&fields->items[i], &seen, error))
            return false;
    return find_length(fields, length, error);
}
