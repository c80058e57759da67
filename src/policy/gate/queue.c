#include "policy/gate/queue.h"

enum { NEXT_ASIDE_MOST = 8 };

static int compare_ranks(gconstpointer a, gconstpointer b, gpointer unused G_GNUC_UNUSED)
{
    const Waiter *first = a, *second = b;

    if (first->background != second->background)
        return first->background - second->background;
    return (first->serial > second->serial) - (first->serial < second->serial);
}

static int compare_asides(gconstpointer a, gconstpointer b, gpointer unused G_GNUC_UNUSED)
{
    MonoTime first = ((const Waiter *)a)->aside_until, second = ((const Waiter *)b)->aside_until;

    return mono_before(second, first) - mono_before(first, second);
}

static Waiter *head_of(GSequence *sequence)
{
    if (!sequence || g_sequence_is_empty(sequence))
        return NULL;
    return g_sequence_get(g_sequence_get_begin_iter(sequence));
}

void queue_clear(Queue *queue)
{
    for (guint i = 0; i < queue->lanes; i++)
        g_clear_pointer(&queue->lines[i], g_sequence_free);
    g_free(queue->lines);
    g_clear_pointer(&queue->aside, g_sequence_free);
    *queue = (Queue){0};
}

static void join_line(Queue *queue, Waiter *waiter)
{
    GSequence **line = &queue->lines[waiter->applicant.lane];

    if (!*line)
        *line = g_sequence_new(NULL);
    g_clear_pointer(&waiter->place, g_sequence_remove);

    /* Most are the youngest, and a sorted insertion costs several allocations. */
    GSequenceIter *end = g_sequence_get_end_iter(*line);
    if (g_sequence_iter_is_begin(end) ||
        compare_ranks(g_sequence_get(g_sequence_iter_prev(end)), waiter, NULL) < 0)
        waiter->place = g_sequence_append(*line, waiter);
    else
        waiter->place = g_sequence_insert_sorted(*line, waiter, compare_ranks, NULL);
}

static void stand_aside(Queue *queue, Waiter *waiter, MonoTime until)
{
    if (!queue->aside)
        queue->aside = g_sequence_new(NULL);
    g_clear_pointer(&waiter->place, g_sequence_remove);
    waiter->aside_until = until;
    waiter->place = g_sequence_insert_sorted(queue->aside, waiter, compare_asides, NULL);
}

void queue_add(Queue *queue, const Usage *usage, Waiter *waiter, MonoTime now)
{
    MonoTime own = usage_applicant_forecast(usage, &waiter->applicant, now);
    const Hold *common = usage_hold(usage, NULL, now);

    if (!queue->lines) {
        queue->lanes = usage->api->routes->len;
        queue->lines = g_new0(GSequence *, queue->lanes);
    }
    queue->length++;
    if (mono_before(common ? hold_end(common) : now, own))
        stand_aside(queue, waiter, own);
    else
        join_line(queue, waiter);
}

void queue_remove(Queue *queue, Waiter *waiter)
{
    g_clear_pointer(&waiter->place, g_sequence_remove);
    queue->length--;
}

static void recall_until(Queue *queue, MonoTime horizon)
{
    Waiter *waiter;

    while ((waiter = head_of(queue->aside)) && !mono_before(horizon, waiter->aside_until))
        join_line(queue, waiter);
}

void queue_recall(Queue *queue)
{
    recall_until(queue, MONO_NEVER);
}

static void append_to(gpointer waiter, gpointer waiters)
{
    g_ptr_array_add(waiters, waiter);
}

void queue_list(const Queue *queue, GPtrArray *waiters)
{
    for (guint i = 0; i < queue->lanes; i++)
        if (queue->lines[i])
            g_sequence_foreach(queue->lines[i], append_to, waiters);
    if (queue->aside)
        g_sequence_foreach(queue->aside, append_to, waiters);
}

void queue_list_next(const Queue *queue, const Usage *usage, MonoTime now, GPtrArray *waiters)
{
    GSequenceIter *place = queue->aside ? g_sequence_get_begin_iter(queue->aside) : NULL;

    for (guint i = 0; i < queue->lanes; i++)
        if (head_of(queue->lines[i]))
            g_ptr_array_add(waiters, head_of(queue->lines[i]));
    for (int i = 0; place && !g_sequence_iter_is_end(place) && i < NEXT_ASIDE_MOST; i++) {
        Waiter *waiter = g_sequence_get(place);

        if (!usage_hold(usage, &waiter->applicant, now))
            g_ptr_array_add(waiters, waiter);
        place = g_sequence_iter_next(place);
    }
}

static bool has_alike(GSequence *sequence, const Usage *usage, const Applicant *applicant)
{
    GSequenceIter *place = sequence ? g_sequence_get_begin_iter(sequence) : NULL;

    for (; place && !g_sequence_iter_is_end(place); place = g_sequence_iter_next(place))
        if (usage_alike(usage, &((Waiter *)g_sequence_get(place))->applicant, applicant))
            return true;
    return false;
}

bool queue_has_alike(const Queue *queue, const Usage *usage, const Applicant *applicant)
{
    return has_alike(queue->lines[applicant->lane], usage, applicant) ||
           has_alike(queue->aside, usage, applicant);
}

static Pick pick_in_lane(Queue *queue, Usage *usage, guint lane, MonoTime now, MonoTime horizon)
{
    if (!head_of(queue->lines[lane]))
        return (Pick){NULL, MONO_NEVER};

    MonoTime open = usage_lane_free_at(usage, lane, now);
    if (mono_before(horizon, open))
        return (Pick){NULL, open};

    for (Waiter *head; (head = head_of(queue->lines[lane]));) {
        MonoTime at = usage_free_at(usage, &head->applicant, now);

        if (!mono_before(horizon, at))
            return (Pick){head, at};
        stand_aside(queue, head,
                    mono_max(usage_applicant_forecast(usage, &head->applicant, now),
                             mono_add(horizon, span_millis(1))));
    }
    return (Pick){NULL, MONO_NEVER};
}

Pick queue_pick(Queue *queue, Usage *usage, MonoTime now, MonoTime horizon)
{
    Pick best = {NULL, MONO_NEVER};

    recall_until(queue, horizon);
    for (guint lane = 0; lane < queue->lanes; lane++) {
        Pick pick = pick_in_lane(queue, usage, lane, now, horizon);

        if (mono_before(pick.at, best.at) || (pick.waiter && pick.at.us == best.at.us &&
                                              compare_ranks(pick.waiter, best.waiter, NULL) < 0))
            best = pick;
    }
    if (!best.waiter && head_of(queue->aside))
        best.at = mono_min(best.at, head_of(queue->aside)->aside_until);
    return best;
}

static int64_t ahead_in_line(const Queue *queue, guint lane, const Waiter *waiter)
{
    GSequence *line = queue->lines ? queue->lines[lane] : NULL;

    if (!head_of(line))
        return 0;
    if (waiter->place && g_sequence_iter_get_sequence(waiter->place) == line)
        return g_sequence_iter_get_position(waiter->place);
    return g_sequence_iter_get_position(
        g_sequence_search(line, (gpointer)waiter, compare_ranks, NULL));
}

/* Those of another lane surely go first only as far as the limits that we do not share let them. */
static int64_t surely_ahead(const Queue *queue, Usage *usage, guint lane, const Waiter *waiter,
                            MonoTime now)
{
    GPtrArray *theirs = usage->lanes[lane].meters,
              *ours = usage->lanes[waiter->applicant.lane].meters;
    int64_t ahead = ahead_in_line(queue, lane, waiter);

    for (guint i = 0; ahead > 0 && i < theirs->len; i++) {
        Meter *meter = theirs->pdata[i];

        if (!g_ptr_array_find(ours, meter, NULL))
            ahead = CLAMP(meter->limit.count - meter_used(meter, now), 0, ahead);
    }
    return ahead;
}

static int64_t ahead_at(const Queue *queue, Usage *usage, const Meter *meter, const Waiter *waiter,
                        MonoTime now)
{
    int64_t ahead = 0;

    for (guint lane = 0; queue->length > 0 && lane < queue->lanes; lane++)
        if (g_ptr_array_find(usage->lanes[lane].meters, meter, NULL))
            ahead += surely_ahead(queue, usage, lane, waiter, now);
    return ahead;
}

static Verdict applicant_verdict(const Usage *usage, const Applicant *applicant, MonoTime now)
{
    const Lane *lane = &usage->lanes[applicant->lane];
    const Hold *hold = usage_hold(usage, applicant, now);
    MonoTime at = usage_applicant_forecast(usage, applicant, now);
    Span wait = mono_since(at, now);

    if (mono_is_never(at))
        return (Verdict){{TURN_HALTED, SPAN_FOREVER}, .hold = hold};
    if (hold && hold_end(hold).us == at.us)
        return (Verdict){{hold->kind == HOLD_PAUSE ? TURN_PAUSED : TURN_HELD, wait}, .hold = hold};
    if (wait.us == 0)
        return (Verdict){.turn = {TURN_NOW, wait}};
    if (at.us == lane->all_urls.us && mono_before(now, usage->damaged_until))
        return (Verdict){{TURN_HELD, wait}, .damage = true};
    return (Verdict){{TURN_INTERVAL, wait}, .limit = lane->per_url};
}

Verdict queue_forecast(const Queue *queue, Usage *usage, const Waiter *waiter, const Reading *now)
{
    const GPtrArray *meters = usage->lanes[waiter->applicant.lane].meters;
    const Hold *common = usage_hold(usage, NULL, now->mono);
    MonoTime from = common ? hold_end(common) : now->mono;
    Verdict verdict = applicant_verdict(usage, &waiter->applicant, now->mono);

    for (guint i = 0; verdict.turn.kind != TURN_HALTED && i < meters->len; i++) {
        Meter *meter = meters->pdata[i];
        const Limit *limit = &meter->limit;
        int64_t ahead = ahead_at(queue, usage, meter, waiter, now->mono);
        Span wait = mono_since(meter_forecast(meter, ahead, from, now), now->mono);
        Turn turn = {limit_is_quota(limit) ? TURN_QUOTA : TURN_INTERVAL, wait};

        if (wait.us <= verdict.turn.wait.us) {
            if (verdict.turn.kind == TURN_NOW &&
                meter_used(meter, now->mono) + ahead >= limit->count)
                verdict = (Verdict){{TURN_BUSY, SPAN_ZERO}, limit, .ahead = ahead};
        } else if (mono_before(now->mono, meter->damaged_until)) {
            verdict = (Verdict){{TURN_HELD, wait}, .damage = true, .ahead = ahead};
        } else if (common && !mono_before(from, meter_forecast(meter, 0, from, now))) {
            verdict = (Verdict){{TURN_HELD, wait}, .hold = common, .ahead = ahead};
        } else {
            verdict = (Verdict){turn, limit, .ahead = ahead};
        }
    }
    return verdict;
}
