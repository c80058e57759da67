/* Puts holds on gates, as origins and people ask, and lifts them. */
#include "policy/gate/gates_private.h"

#include "policy/gate/rebuke.h"

#define BACKOFF_MOST span_hours(1)
#define PAUSE_FIRST span_millis(250)
#define PAUSE_MOST span_seconds(8)

static const Digest everyone;

static void put_hold(Gates *gates, const Origin *origin, Hold hold)
{
    Record record = {RECORD_HOLD,
                     origin->host,
                     .port = origin->port,
                     .digest = hold.whom,
                     .stamp = stamp_at(&gates->now, gates->now.mono),
                     .span = hold.span,
                     .count = hold.strikes,
                     .code = (int)hold.kind};

    gates_record(gates, &record, hold.kind != HOLD_PAUSE);
}

static const Hold *last_hold(Gates *gates, const Origin *origin, HoldKind kind, Digest whom)
{
    return usage_last_hold(gate_usage(gates, gates_get(gates, origin->host, origin->port)), kind,
                           whom);
}

/* Requests that were in flight together fail together, and that is one strike. */
static int64_t next_strike(const Gates *gates, const Hold *last)
{
    if (!last)
        return 1;
    return MAX(1, last->strikes + !mono_before(gates->now.mono, hold_end(last)));
}

static void clear_strikes(Gates *gates, const Origin *origin, const Hold *last)
{
    if (last && last->strikes > 0 && !mono_before(gates->now.mono, hold_end(last)))
        put_hold(gates, origin, (Hold){last->kind, .whom = last->whom});
}

static void forgive(Gates *gates, const Origin *origin, bool refused)
{
    const Usage *usage = gate_usage(gates, gates_get(gates, origin->host, origin->port));

    if (usage->holds->len == 0)
        return;
    clear_strikes(gates, origin, usage_last_hold(usage, HOLD_PAUSE, usage_origin_digest(origin)));
    if (!refused)
        clear_strikes(gates, origin, usage_last_hold(usage, HOLD_REFUSAL, everyone));
}

void gates_pause(Gates *gates, const Origin *origin)
{
    Digest whom = usage_origin_digest(origin);
    int64_t strikes = next_strike(gates, last_hold(gates, origin, HOLD_PAUSE, whom));

    put_hold(gates, origin,
             (Hold){HOLD_PAUSE, .whom = whom, .strikes = strikes,
                    .span = rebuke_backoff(PAUSE_FIRST, strikes, PAUSE_MOST)});
}

static void hold_for_refusal(Gates *gates, const Pass *pass, const Fields *fields)
{
    const Origin *origin = &pass->request->url.origin;
    int64_t strikes = next_strike(gates, last_hold(gates, origin, HOLD_REFUSAL, everyone));
    Span span = rebuke_retry_after(fields, gates->now.wall);

    if (span.us == 0)
        span = rebuke_backoff(pass->backoff, strikes, BACKOFF_MOST);
    put_hold(gates, origin, (Hold){HOLD_REFUSAL, .span = span, .strikes = strikes});
}

bool gates_observe(Gates *gates, Pass *pass, int status, const Fields *fields, Rebuke rebuke)
{
    const Origin *origin = &pass->request->url.origin;
    Span exhausted = rebuke_exhausted(fields, gates->now.wall);
    bool refused = rebuke == REBUKE_REFUSAL || status == 429 ||
                   (status == 503 && fields_have(fields, FIELD_RETRY_AFTER));

    pass->status = status;
    pass->dated = gates->now.mono;
    if (!rebuke_date(fields, gates->now.wall, &pass->date))
        pass->date = DATE_ABSENT;

    forgive(gates, origin, refused);
    if (refused)
        hold_for_refusal(gates, pass, fields);
    if (rebuke == REBUKE_HALT)
        put_hold(gates, origin, (Hold){HOLD_HALT, .span = SPAN_FOREVER});
    if (exhausted.us > 0)
        put_hold(gates, origin,
                 (Hold){HOLD_EXHAUSTED, .whom = gates_applicant(gates, pass->request).credentials,
                        .span = exhausted});
    return refused || rebuke == REBUKE_HALT;
}

/* Each of an API's hosts is held, so that the hold survives their being regrouped. */
void gates_hold(Gates *gates, const Origin *origin, Span span)
{
    const Api *api = rulebook_api_of(gates->rulebook, origin->host, origin->port);

    for (guint i = 0; i < (api->name ? api->urls->len : 1); i++)
        put_hold(gates, api->name ? &((const Url *)api->urls->pdata[i])->origin : origin,
                 (Hold){HOLD_MANUAL, .span = span});
}

static void put_release(Gates *gates, const char *host, uint16_t port)
{
    gates_write(gates, &(Record){RECORD_RELEASE, host, .port = port,
                                 .stamp = stamp_at(&gates->now, gates->now.mono)});
}

/* A gate may have been held through any port of its hosts. */
static void release_site(Gates *gates, const Api *api, const Site *site)
{
    for (guint i = 0; i < site->holds->len;) {
        const Hold *hold = &g_array_index(site->holds, Hold, i++);

        if (hold->kind != HOLD_ABSOLVED &&
            rulebook_api_of(gates->rulebook, site->host, hold->port) == api) {
            put_release(gates, site->host, hold->port);
            i = 0;
        }
    }
}

void gates_release(Gates *gates, const Origin *origin)
{
    put_release(gates, origin ? origin->host : "", origin ? origin->port : 0);
    if (origin) {
        const Gate *gate = gates_get(gates, origin->host, origin->port);
        g_autoptr(GPtrArray) sites = gate_sites(gates, gate);

        for (guint i = 0; i < sites->len; i++)
            release_site(gates, gate->api, sites->pdata[i]);
    }
    gates_refresh(gates);
}
