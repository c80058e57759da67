#include "proxy/reception.h"

#include "base/bytes.h"
#include "base/json.h"
#include "http/gzip.h"
#include "policy/poll.h"
#include "policy/redaction.h"
#include "store/seal.h"
#include "sys/clock.h"

static const Settings *settings_of(const Reception *reception)
{
    return &reception->lookup->route->settings;
}

static Fields masked_fields(const Fields *fields, const GPtrArray *secrets)
{
    Fields masked = {0};

    if (secrets->len == 0)
        return fields_copy(fields);
    for (unsigned i = 0; i < fields->count; i++) {
        const Field *field = &fields->items[i];
        g_autofree char *value = g_strdup(field->value.data);
        redaction_mask(secrets, value, field->value.size);
        fields_add(&masked, field->name.data, value);
    }
    return masked;
}

static bool has_no_body(const Reception *reception)
{
    return reception->status == 204 || reception->status == 304 ||
           strcmp(reception->forward->method, "HEAD") == 0;
}

static Spool *body_for(const Reception *reception)
{
    g_autoptr(GPtrArray) credentials = seal_credentials(reception->lookup, false);
    Spool *body = spool_new();

    if (credentials->len == 0)
        spool_allow_plain(body);
    /* With no length stated, it is the end of the body that tells a client it has all of it. */
    if (reception->length < 0)
        spool_release_last_byte(body);
    return body;
}

void reception_take_head(Reception *reception, const Head *head)
{
    reception->status = head->status;
    reception->length = head->length;
    reception->delay = moment_age(reception->sent, clock_moment());
    reception->ends_at_close =
        head->length < 0 && !has_no_body(reception) &&
        !fields_have_member(&head->fields, FIELD_TRANSFER_ENCODING, "chunked");
    reception->secrets = redaction_added_secrets(reception->lookup->route);
    reception->fields = masked_fields(&head->fields, reception->secrets);
    fields_remove_hop_by_hop(&reception->fields);
    reception->confirms = head->status == 304 && reception->forward->revalidates;
    if (reception->confirms) {
        reception->copy = storing_confirm(&reception->stored->copy, &reception->fields,
                                          reception->sent, reception->delay);
        reception->body = spool_ref(reception->stored->body);
        reception->length = spool_size(reception->body);
    } else {
        reception->body = body_for(reception);
    }
}

void reception_clear(Reception *reception)
{
    fields_clear(&reception->fields);
    fields_clear(&reception->copy.fields);
    g_clear_pointer(&reception->secrets, g_ptr_array_unref);
    g_clear_pointer(&reception->body, spool_unref);
    g_clear_pointer(&reception->opening, g_bytes_unref);
}

bool reception_rebuke_needs_body(const Reception *reception)
{
    const Settings *settings = settings_of(reception);

    return conditions_need_body(settings->halt) ||
           (reception->status != 429 && conditions_need_body(settings->refusal));
}

bool reception_needs_body(const Reception *reception)
{
    const Settings *settings = settings_of(reception);
    bool may_leak = reception->secrets->len > 0 && reception->status >= 300 && !reception->confirms;

    return may_leak || reception_rebuke_needs_body(reception) ||
           conditions_need_body(settings->store_if) || conditions_need_body(settings->poll_while) ||
           conditions_need_body(settings->poll_until);
}

static Text read_opening(Reception *reception)
{
    const Fields *fields = reception->confirms ? &reception->copy.fields : &reception->fields;

    g_clear_pointer(&reception->opening, g_bytes_unref);
    reception->opening = spool_peek(reception->body, gzip_is_used(fields), CONDITION_BODY_LIMIT);
    return text_in(reception->opening);
}

static Evidence evidence_of(Reception *reception, bool with_body)
{
    Text body = with_body ? read_opening(reception) : text_of("");

    if (reception->confirms)
        return (Evidence){reception->copy.status, &reception->copy.fields, body};
    return (Evidence){reception->status, &reception->fields, body};
}

Rebuke reception_rebuke(Reception *reception)
{
    const Settings *settings = settings_of(reception);
    Evidence evidence = evidence_of(reception, reception_rebuke_needs_body(reception));

    if (conditions_hold(settings->halt, &evidence))
        return REBUKE_HALT;
    return conditions_hold(settings->refusal, &evidence) ? REBUKE_REFUSAL : REBUKE_NONE;
}

void reception_describe(Reception *reception)
{
    const Settings *settings = settings_of(reception);

    if (reception->is_described)
        return;
    Evidence evidence = evidence_of(reception, reception_needs_body(reception));
    reception->is_described = true;
    reception->is_interim = poll_is_interim(settings, &evidence);
    if (!reception->confirms)
        reception->copy = storing_describe(reception->lookup, reception->forward, &evidence,
                                           reception->sent, reception->delay);
}

void reception_mask(Reception *reception)
{
    if (reception->secrets->len == 0 || reception->confirms)
        return;
    g_autoptr(GBytes) bytes =
        spool_peek(reception->body, gzip_is_used(&reception->fields), MASKED_BODY_LIMIT);
    Text whole = text_in(bytes);
    bool is_download = whole.size == MASKED_BODY_LIMIT && reception->status < 300;
    if (is_download || !redaction_occurs(reception->secrets, whole))
        return;

    g_autofree char *masked = g_memdup2(whole.data, whole.size);
    redaction_mask(reception->secrets, masked, whole.size);
    spool_break(reception->body);
    spool_unref(reception->body);
    reception->body = spool_of(masked, whole.size);
    reception->length = (int64_t)whole.size;
    fields_remove(&reception->copy.fields, "Content-Encoding");
    fields_remove(&reception->copy.fields, "Content-Length");
}

bool reception_is_surely_whole(Reception *reception)
{
    if (!reception->ends_at_close)
        return true;
    Text opening = read_opening(reception);
    g_autoptr(json_t) document =
        json_loadb(opening.data, opening.size, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
    return document && opening.size < CONDITION_BODY_LIMIT;
}

Digest reception_digest(Reception *reception)
{
    if (reception->confirms)
        return reception->stored->copy.body;
    /* gzip's header has a time in it, so equal data need not compress to equal bytes. */
    if (settings_of(reception)->recheck_every.us > 0 && gzip_is_used(&reception->copy.fields)) {
        Text opening = read_opening(reception);
        if (opening.size < CONDITION_BODY_LIMIT)
            return digest_of(NULL, opening.data, opening.size);
    }
    return spool_digest(reception->body);
}

Entry *reception_entry(const Reception *reception, bool personal)
{
    Copy copy = reception->copy;

    copy.fields = personal ? fields_copy(&copy.fields) : storing_fields(&copy.fields);
    return entry_new(copy, reception->body);
}
