#include "http/head.h"

#include "base/error.h"
#include "http/syntax.h"

#include <inttypes.h>

/* No message quotes the origin's text, which may echo a credential. */
static bool malformed(GError **error, const char *fault)
{
    return error_set(error, ERROR_INVALID, "the answer %s", fault);
}

static bool add_status_line(Head *head, Text line, GError **error)
{
    Text version, code, rest;
    int64_t status;

    syntax_split(line, ' ', &version, &rest);
    syntax_split(syntax_trim(rest), ' ', &code, &rest);
    if (!syntax_has_prefix(version, "HTTP/") || code.size != 3 ||
        !syntax_parse_number(code, &status) || status < 100)
        return malformed(error, "does not start with an HTTP status line");
    if (status == 101)
        return malformed(error, "switches to another protocol, which was not asked for");
    head->status = (int)status;
    return true;
}

/* RFC 9112 5.2: a proxy replaces the fold with a space. */
static bool add_folded_line(Head *head, Text line, GError **error)
{
    Fields *fields = &head->fields;

    if (fields->count == 0)
        return malformed(error, "has a continuation line before any header");

    Text more = syntax_trim(line);
    g_autofree char *joined = g_strdup_printf(
        "%s %.*s", fields->items[fields->count - 1].value.data, (int)more.size, more.data);
    fields_replace_value(fields, fields->count - 1, g_strstrip(joined));
    return true;
}

static bool add_field_line(Head *head, Text line, GError **error)
{
    Text name, value;

    /* RFC 9112 5.1: a proxy removes space before an answer's colon. */
    if (!syntax_split(line, ':', &name, &value) || !syntax_is_token(syntax_trim(name)))
        return malformed(error, "has a line in its head that is no header");
    if (head->fields.count == HEAD_FIELD_LIMIT)
        return error_set(error, ERROR_TOO_LARGE, "the answer has more than %d headers",
                         HEAD_FIELD_LIMIT);
    fields_add_text(&head->fields, syntax_trim(name), syntax_trim(value));
    return true;
}

/* RFC 9110 8.6: repeats of one length are replaced by a single one. */
static bool read_length(Head *head, GError **error)
{
    Members lengths = fields_members(&head->fields, FIELD_CONTENT_LENGTH);
    unsigned count = 0;
    int64_t length;
    Text member;

    for (; members_next(&lengths, &member); count++) {
        if (!syntax_parse_number(member, &length) || length == INT64_MAX)
            return malformed(error, "has a Content-Length that is not a number");
        if (count > 0 && length != head->length)
            return malformed(error, "has two different Content-Lengths");
        head->length = length;
    }
    if (count == 0)
        return malformed(error, "has an empty Content-Length");
    if (count > 1) {
        fields_remove_known(&head->fields, FIELD_BIT(FIELD_CONTENT_LENGTH));
        fields_add_printf(&head->fields, "Content-Length", "%" PRId64, head->length);
    }
    return true;
}

/* Any other transfer coding would stay on the body once its header was stripped. */
static bool check_transfer_coding(const Head *head, GError **error)
{
    Members codings = fields_members(&head->fields, FIELD_TRANSFER_ENCODING);
    Text coding;

    if (fields_have(&head->fields, FIELD_CONTENT_LENGTH))
        return malformed(error, "has both Content-Length and Transfer-Encoding");
    if (!members_next(&codings, &coding) || !text_is(coding, "chunked") ||
        members_next(&codings, &coding))
        return malformed(error, "has a Transfer-Encoding other than chunked");
    return true;
}

static bool add_blank_line(Head *head, GError **error)
{
    if (head->status < 200) {
        fields_clear(&head->fields);
        head->status = 0;
        return true;
    }
    head->length = -1;
    if (fields_have(&head->fields, FIELD_TRANSFER_ENCODING))
        head->complete = check_transfer_coding(head, error);
    else
        head->complete =
            !fields_have(&head->fields, FIELD_CONTENT_LENGTH) || read_length(head, error);
    return head->complete;
}

bool head_add_line(Head *head, Text line, GError **error)
{
    head->size += line.size;
    if (head->size > HEAD_SIZE_LIMIT)
        return error_set(error, ERROR_TOO_LARGE, "the answer's headers are larger than %d KiB",
                         HEAD_SIZE_LIMIT >> 10);
    if (head->complete)
        return true;

    if (line.size == 0 || line.data[--line.size] != '\n')
        return malformed(error, "ends in the middle of its head");
    if (line.size > 0 && line.data[line.size - 1] == '\r')
        line.size--;
    for (size_t i = 0; i < line.size; i++)
        if (line.data[i] == '\0' || line.data[i] == '\r' || line.data[i] == '\n')
            return malformed(error, "has a NUL or a stray line break in its head");

    if (head->status == 0)
        return add_status_line(head, line, error);
    if (line.size == 0)
        return add_blank_line(head, error);
    if (line.data[0] == ' ' || line.data[0] == '\t')
        return add_folded_line(head, line, error);
    return add_field_line(head, line, error);
}

void head_clear(Head *head)
{
    fields_clear(&head->fields);
    *head = (Head){0};
}
