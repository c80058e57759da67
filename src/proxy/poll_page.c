#include "proxy/poll_page.h"

#include "base/json.h"
#include "policy/redaction.h"
#include "proxy/poller.h"

enum { ID_LENGTH = 2 * DIGEST_SIZE };

json_t *poll_page_summary(const Poll *poll)
{
    const PollRecord *record = &poll->record;
    json_t *summary =
        json_pack("{sI so so ss sI sI sI}", "number", (json_int_t)record->number, "method",
                  json_text(record->method), "url", json_text(record->url), "state",
                  poll_state_name(record->state), "tries", (json_int_t)record->tries, "limit",
                  (json_int_t)record->limit, "clients", (json_int_t)poll->waiters.length);

    if (record->error != NULL)
        json_object_set_new(summary, "error", json_text(record->error));
    else if (poll_state_is_final(record->state))
        return summary;
    else if (poll->request == NULL)
        json_object_set_new(summary, "dormant", json_true());
    else
        json_object_set_new(summary, "next", json_real((double)poll_next(poll).us / 1e6));
    return summary;
}

static char *link_to_poll(const Poll *poll, const char *base)
{
    GString *link = g_string_new(base);

    g_string_append(link, POLLER_PATH);
    for (unsigned i = 0; i < DIGEST_SIZE; i++)
        g_string_append_printf(link, "%02x", poll->record.id.bytes[i]);
    return g_string_free(link, false);
}

/* Through weir, so that following it is counted too. */
static char *link_to_job(const Poll *poll, const char *base)
{
    g_autoptr(GPtrArray) secrets = redaction_added_secrets(poll_route(poll));
    g_autofree char *url = url_format(&poll->job->url);

    redaction_mask(secrets, url, strlen(url));
    return g_strconcat(base, "/", url, NULL);
}

static json_t *describe(const Poll *poll, const char *link, const char *base)
{
    json_t *page = poll_page_summary(poll);
    g_autofree char *result = g_strconcat(link, "/result", NULL);
    g_autofree char *job = poll->job ? link_to_job(poll, base) : NULL;

    if (poll->record.state == POLL_DONE || poll->record.state == POLL_FAILED)
        json_object_set_new(page, "result", json_text(result));
    if (job != NULL)
        json_object_set_new(page, "job", json_text(job));
    return page;
}

Answer *poll_page(const Poll *poll, int status, const char *base)
{
    g_autofree char *link = link_to_poll(poll, base);
    g_autoptr(json_t) page = describe(poll, link, base);
    g_autofree char *json = json_dumps(page, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    g_autofree char *body = g_strconcat(json, "\n", NULL);
    Answer *answer = answer_page(status, "application/json", text_of(body));

    if (status == 202)
        fields_add(&answer->extra, "Location", link);
    if (!poll_state_is_final(poll->record.state))
        fields_add_printf(&answer->extra, "Retry-After", "%" G_GINT64_FORMAT,
                          MAX(span_ceil_seconds(poll_next(poll)), 1));
    return answer;
}

void poll_page_link_job(const Poll *poll, const char *base, Answer *answer)
{
    if (poll->job == NULL || poll->record.state != POLL_FAILED)
        return;

    g_autofree char *job = link_to_job(poll, base);
    g_autofree char *escaped =
        g_uri_escape_string(job, G_URI_RESERVED_CHARS_GENERIC_DELIMITERS "!$&'()*+,;=%", false);
    fields_add_printf(&answer->extra, "Link", "<%s>; rel=\"monitor\"", escaped);
}

bool poll_page_take_id(Text *text, Digest *id)
{
    if (text->size < ID_LENGTH)
        return false;
    for (size_t i = 0; i < DIGEST_SIZE; i++) {
        int high = g_ascii_xdigit_value(text->data[2 * i]);
        int low = g_ascii_xdigit_value(text->data[2 * i + 1]);

        if (high < 0 || low < 0)
            return false;
        id->bytes[i] = (uint8_t)(high << 4 | low);
    }
    *text = (Text){text->data + ID_LENGTH, text->size - ID_LENGTH};
    return true;
}
