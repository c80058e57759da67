/* Which of a flight's waiters may have its answer, and when. */
#include "base/counters.h"
#include "policy/schedule.h"
#include "proxy/fetch.h"
#include "sys/clock.h"

static bool origin_failed(const Fetch *fetch)
{
    int status = fetch->reception.status;

    return fetch->is_refusal || status == 500 || (status >= 502 && status <= 504);
}

static Answer *answer_for(const Fetch *fetch, const Waiter *waiter)
{
    bool leads = waiter == fetch->flight->leader;
    Answer answer = {
        .source = SOURCE_ORIGIN,
        .entry = fetch->substitute ? entry_ref(fetch->substitute)
                                   : reception_entry(&fetch->reception, leads),
        .is_whole = fetch->forward.is_whole,
        .is_refusal = fetch->is_refusal,
        .length = fetch->reception.length,
        .forwarded = waiter_reason(waiter),
        .forwarded_status = fetch->reception.status,
        .collapsed = !leads,
    };

    return g_memdup2(&answer, sizeof answer);
}

static bool may_have(const Fetch *fetch, Waiter *waiter)
{
    const Flight *flight = fetch->flight;

    if (waiter == flight->leader)
        return true;
    errand_update(&waiter->errand, flight->dispatch);
    return fetch->forward.is_whole && errand_has_key(&waiter->errand, &flight->errand.lookup.key) &&
           storing_may_share(&fetch->reception.copy, &waiter->errand.lookup);
}

void fetch_deliver(Waiter *waiter)
{
    const Fetch *fetch = waiter->flight->fetch;

    if (fetch->failure) {
        waiter_fail(waiter, answer_copy(fetch->failure));
        return;
    }
    if (!may_have(fetch, waiter)) {
        waiter->alone = true;
        waiter_start(waiter);
        return;
    }
    Answer *answer = answer_for(fetch, waiter);
    if (answer->collapsed)
        counter_add(COUNTER_COLLAPSED);
    if (origin_failed(fetch))
        waiter_fail(waiter, answer);
    else
        waiter_answer(waiter, answer);
}

bool fetch_is_current(const Fetch *fetch)
{
    const Reception *reception = &fetch->reception;
    const Settings *settings = fetch_settings(fetch);
    Moment now = clock_moment();

    if (fetch->is_streaming && !origin_failed(fetch))
        return freshness_of(&reception->copy, settings).lifetime.us >
               moment_age(reception->sent, now).us;
    return settings->fresh != FRESH_SCHEDULED ||
           !schedule_predates(settings->schedule, reception->sent.wall, now.wall);
}

/* A client with a stale copy to fall back on keeps that chance until the body is whole. */
void fetch_offer(Waiter *waiter)
{
    const Fetch *fetch = waiter->flight->fetch;

    if (fetch && fetch->is_streaming && !waiter->buffered &&
        (origin_failed(fetch) || !waiter_has_fallback(waiter)))
        fetch_deliver(waiter);
}
