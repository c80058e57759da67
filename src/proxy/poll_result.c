#include "proxy/poll_result.h"

#include "http/syntax.h"
#include "policy/storing.h"
#include "proxy/evidence.h"
#include "sys/clock.h"

/* Stored in place of the numbers, which shift as problems are added. */
static const char *const problem_names[] = {
#define X(id, status, type, title) [PROBLEM_##id] = #id,
    PROBLEMS(X)
#undef X
};

static Problem problem_named(const char *name)
{
    for (unsigned i = PROBLEM_NONE + 1; i < G_N_ELEMENTS(problem_names); i++)
        if (strcmp(name, problem_names[i]) == 0)
            return i;
    return PROBLEM_UNAVAILABLE;
}

void poll_set_result(Poll *poll, Answer *result)
{
    poll->result = result;
    poll->record.problem = g_strdup(problem_names[result->problem]);
    poll->record.result_size = result->problem ? 0 : spool_size(result->entry->body);
}

static Answer *load_result(const Poll *poll)
{
    const PollRecord *record = &poll->record;

    if (record->problem != NULL)
        return answer_problem(problem_named(record->problem), "%s", record->error);

    Entry *entry = polls_get_result(poll->host->store, record->number, record->id);
    if (entry == NULL)
        return answer_problem(PROBLEM_INCOMPLETE, "The poll ended, but its result did not survive "
                                                  "a restart. Repeat the request to start anew.");

    Answer *answer = g_new(Answer, 1);
    *answer = (Answer){.source = SOURCE_ORIGIN,
                       .entry = entry,

                       .length = spool_size(entry->body),
                       .forwarded = "miss",
                       .forwarded_status = entry->copy.status};
    return answer;
}

/* A reference in the job's answer is relative to the job's URL, which the client never saw. */
static void resolve_location(Fields *fields, const Request *job)
{
    const char *location = fields_get(fields, FIELD_LOCATION);
    g_autofree char *url = location ? url_resolve(&job->url, location) : NULL;

    if (url != NULL)
        fields_set(fields, "Location", url);
}

static void add_age(Fields *fields, Span kept)
{
    const char *given = fields_get(fields, FIELD_AGE);
    int64_t seconds = span_floor_seconds(kept), before = 0;

    if (seconds <= 0)
        return;
    if (given != NULL)
        syntax_parse_number(text_of(given), &before);
    fields_remove(fields, "Age");
    fields_add_printf(fields, "Age", "%" G_GINT64_FORMAT, seconds + MIN(before, INT32_MAX));
}

static Entry *entry_for_client(const Poll *poll, const Entry *entry, bool is_first_client)
{
    Copy copy = entry->copy;

    copy.fields = is_first_client ? fields_copy(&copy.fields) : storing_fields(&copy.fields);
    if (poll->job != NULL)
        resolve_location(&copy.fields, poll->job);
    add_age(&copy.fields, moment_age(poll->record.changed, clock_moment()));
    return entry_new(copy, entry->body);
}

void poll_save_result(const Poll *poll)
{
    const PollRecord *record = &poll->record;

    if (record->problem != NULL)
        return;

    Copy copy = poll->result->entry->copy;
    copy.fields = storing_fields(&copy.fields);

    g_autoptr(Entry) entry = entry_new(copy, poll->result->entry->body);
    polls_put_result(poll->host->store, record->number, record->id, entry);
}

void poll_cache_result(const Poll *poll, const Entry *result)
{
    Dispatch *dispatch = poll->host->dispatch;
    Cache *cache = dispatch_cache(dispatch);
    const Route *route = poll_route(poll);
    const DigestKey *secret = cache_secret(cache);
    Lookup lookup = {poll->request, route, secret, key_of(secret, poll->request, route)};
    g_autoptr(GBytes) body = NULL;
    Evidence evidence = evidence_for_polling(result, &route->settings, &body);
    Copy copy = result->copy;

    copy.fields = storing_fields(&copy.fields);
    copy.is_data = conditions_hold(route->settings.store_if, &evidence);
    resolve_location(&copy.fields, poll->job);

    g_autoptr(Entry) entry = entry_new(copy, result->body);
    if (spool_size(entry->body) <= dispatch_config(dispatch)->max_object &&
        storing_decide(&lookup, &entry->copy, NULL) == STORING_KEEP)
        cache_put(cache, &lookup, entry, NULL, NULL);
}

Answer *poll_result(Poll *poll, bool is_first_client)
{
    if (poll->result == NULL)
        poll->result = load_result(poll);

    Answer *answer = answer_copy(poll->result);

    if (answer->source == SOURCE_ORIGIN) {
        g_autoptr(Entry) shared = answer->entry;

        answer->entry = entry_for_client(poll, shared, is_first_client);
        answer->is_whole = true; /* clients of one poll may differ in the codings they take */
        answer->collapsed |= !is_first_client;
    }
    if (poll->record.tries > 0)
        fields_add_printf(&answer->extra, "Weir-Tries", "%u", poll->record.tries);
    return answer;
}
