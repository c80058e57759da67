#include "policy/gate/line.h"

enum { ASKED_MOST = 64, MISSES_MOST = 4 };

typedef struct {
    uint64_t instance;
    Applicant applicant; /* only its lane and URL mean anything */
    MonoTime since;
    int misses;
    bool missed; /* it has been passed over, and not asked for since */
} Want;

static const Origin nowhere;

void line_clear(Line *line)
{
    g_clear_pointer(&line->wants, g_array_unref);
    g_clear_pointer(&line->asked, g_array_unref);
}

static Want *find(const GArray *wants, const Usage *usage, uint64_t instance,
                  const Applicant *applicant)
{
    for (guint i = 0; wants && i < wants->len; i++) {
        Want *want = &g_array_index(wants, Want, i);

        if (want->instance == instance && usage_alike(usage, &want->applicant, applicant))
            return want;
    }
    return NULL;
}

static void add(GArray **wants, uint64_t instance, const Applicant *applicant, MonoTime now)
{
    Want want = {instance, {applicant->lane, &nowhere, .url = applicant->url}, .since = now};

    if (!*wants)
        *wants = g_array_new(FALSE, FALSE, sizeof(Want));
    g_array_append_val(*wants, want);
}

static void drop(GArray *wants, const Want *want)
{
    if (want)
        g_array_remove_index(wants, (guint)(want - (const Want *)wants->data));
}

void line_apply(Line *line, const Usage *usage, const Record *record, MonoTime now)
{
    Applicant applicant = {usage_lane_named(usage, record->match), .url = record->digest};
    Want *want = find(line->wants, usage, record->instance, &applicant);

    if (record->kind == RECORD_SEND || record->count == 0) {
        drop(line->wants, want);
        line->yielding = false;
    } else if (want) {
        want->missed = false;
    } else {
        add(&line->wants, record->instance, &applicant, now);
    }
    /* We may be who was passed over. */
    if (record->kind == RECORD_SEND && record->code && line->asked)
        for (guint i = 0; i < line->asked->len; i++)
            g_array_index(line->asked, Want, i).missed = true;
}

/* Clocks drift apart while it waits. One that is alive and yet misses its turn gets longer. */
static Span grace_of(const Want *want, MonoTime now)
{
    Span grace = {LINE_GRACE.us + MAX(mono_since(now, want->since).us, 0) / 1000};

    return span_min((Span){grace.us << 2 * want->misses}, LINE_GRACE_MOST);
}

MonoTime line_turn(Line *line, Usage *usage, uint64_t self, MonoTime now, MonoTime horizon)
{
    if (!line->yielding)
        line->yielding_since = now;
    for (guint i = 0; line->wants && i < line->wants->len; i++) {
        Want *want = &g_array_index(line->wants, Want, i);
        MonoTime ready = usage_free_at(usage, &want->applicant, now);

        if (want->missed || mono_before(horizon, ready))
            continue;
        if (want->instance == self)
            break;

        /* Its instance may claim less far ahead than we do. */
        MonoTime since = mono_before(now, ready) ? ready : line->yielding_since;
        MonoTime turn = mono_add(since, grace_of(want, since));
        line->yielding_since = since;
        line->yielding = mono_before(now, turn);
        if (line->yielding)
            return turn;
        want->missed = line->passed_over = true;
        want->misses = MIN(want->misses + 1, MISSES_MOST);
    }
    line->yielding = false;
    return now;
}

bool line_ask(Line *line, const Usage *usage, const Applicant *applicant, MonoTime now)
{
    Want *asked = find(line->asked, usage, 0, applicant);

    if (!asked) {
        bool room = !line->asked || line->asked->len < ASKED_MOST;

        if (room)
            add(&line->asked, 0, applicant, now);
        return room;
    }
    if (!asked->missed && mono_since(now, asked->since).us < LINE_ASK_EVERY.us)
        return false;
    asked->missed = false;
    asked->since = now;
    return true;
}

bool line_has_asked(const Line *line, const Usage *usage, const Applicant *applicant)
{
    return find(line->asked, usage, 0, applicant) != NULL;
}

void line_forget(Line *line, const Usage *usage, const Applicant *applicant)
{
    drop(line->asked, find(line->asked, usage, 0, applicant));
}
