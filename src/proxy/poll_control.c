/* Shows, lists and cancels polls, for their own URLs and for commands. */
#include "policy/redaction.h"
#include "proxy/poll_page.h"
#include "proxy/poller_private.h"
#include "sys/clock.h"

/* A client that has followed the link to a result may still repeat its request for it. */
#define LINK_GRACE span_minutes(1)

/* Whether it was still unfinished. The poll may be gone afterwards. */
static bool cancel(Poll *poll)
{
    bool unfinished = !poll_state_is_final(poll->record.state);

    if (unfinished)
        poll_cancel(poll);
    else if (!poll->record.collected || poll->collectable_until.us != 0)
        poller_give_up_result(poll);
    return unfinished;
}

static Answer *serve_result(Poll *poll, const Request *request, const char *base)
{
    if (!poll_state_is_final(poll->record.state))
        return poll_page(poll, 202, base);
    if (!poll->record.collected && request_is(request, "GET")) {
        poll->collectable_until = mono_add(clock_mono(), LINK_GRACE);
        poller_mark_collected(poll);
        poll_save(poll);
    }
    return poller_result_for(poll, base, false);
}

static Answer *refuse_method(const char *allowed)
{
    Answer *answer = answer_problem(PROBLEM_METHOD, "This resource takes only %s.", allowed);

    fields_add(&answer->extra, "Allow", allowed);
    return answer;
}

Answer *poller_serve(Poller *poller, const Request *request, const char *base)
{
    size_t skipped = MIN(strlen(POLLER_PATH), request->url.path.size);
    Text rest = {request->url.path.data + skipped, request->url.path.size - skipped};
    bool reads = request_is(request, "GET") || request_is(request, "HEAD");
    Digest id;
    Poll *poll = poll_page_take_id(&rest, &id) ? poller_find(poller, id) : NULL;
    bool is_result = text_is(rest, "/result");

    if (poll == NULL || !poll->record.announced || (rest.size > 0 && !is_result))
        return answer_problem(PROBLEM_NOT_FOUND,
                              "There is no such poll. A finished one is kept for a day at most.");
    if (!reads && (is_result || !request_is(request, "DELETE")))
        return refuse_method(is_result ? "GET, HEAD" : "GET, HEAD, DELETE");
    poll_wake(poll, id);
    if (!reads)
        cancel(poll);
    return is_result ? serve_result(poll, request, base) : poll_page(poll, 200, base);
}

json_t *poller_list(const Poller *poller, size_t limit, size_t *total)
{
    json_t *list = json_array();

    *total = poller->all.length - poller->collected.length;
    for (GList *link = poller->all.tail; link && json_array_size(list) < limit; link = link->prev) {
        const Poll *poll = link->data;

        if (!poll->record.collected)
            json_array_insert_new(list, 0, poll_page_summary(poll));
    }
    return list;
}

/* By number, or by URL as it was asked for or as it is listed. */
static bool is_named(const Poll *poll, const char *which, const char *redacted)
{
    guint64 number;

    if (which == NULL)
        return true;
    if (g_ascii_string_to_unsigned(which, 10, 0, G_MAXUINT64, &number, NULL))
        return number == poll->record.number;
    if (redacted == NULL)
        return false;
    if (poll->request == NULL)
        return strcmp(redacted, poll->record.url) == 0;

    g_autofree char *url = url_format(&poll->request->url);
    return strcmp(which, url) == 0 || strcmp(which, poll->record.url) == 0;
}

unsigned poller_cancel(Poller *poller, const char *which)
{
    const char *link = which ? strstr(which, POLLER_PATH) : NULL;
    Text rest = text_of(link ? link + strlen(POLLER_PATH) : which ? which : "");
    Digest id;

    if (poll_page_take_id(&rest, &id)) {
        Poll *poll = poller_find(poller, id);

        return poll != NULL && cancel(poll);
    }

    g_autoptr(Request) request = which ? request_new("GET", which, NULL, NULL) : NULL;
    g_autofree char *url = request ? url_format(&request->url) : NULL;
    g_autofree char *redacted =
        request ? redaction_url(&request->url,
                                &rulebook_route(dispatch_config(poller->host.dispatch)->rulebook,
                                                &request->url)
                                     ->settings)
                : NULL;
    unsigned count = 0;

    for (GList *item = poller->all.head, *next; item != NULL; item = next) {
        next = item->next;
        if (is_named(item->data, url ? url : which, redacted))
            count += cancel(item->data);
    }
    return count;
}
