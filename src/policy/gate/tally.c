#include "policy/gate/tally.h"

/* The newest keep their URLs in any case, for a `per url` limit that is yet to be configured. */
enum { NEWEST_KEPT = 32, SORTS = 6 };

int tally_compare(gconstpointer a, gconstpointer b)
{
    MonoTime first = ((const Tally *)a)->end.at, second = ((const Tally *)b)->end.at;

    return mono_before(second, first) - mono_before(first, second);
}

/* Only tallies with the same kind of evidence about their time can merge. */
static int sort_of(const Tally *tally)
{
    int dating = tally->date.us > 0 ? 2 : tally->date.us == DATE_ABSENT.us;

    return dating * 2 + tally->end.gap;
}

/* Buckets are aligned powers of two. They nest, so merging again never drags a send further. */
static bool share_bucket(MonoTime a, MonoTime b, Span width)
{
    return width.us > 0 && ((uint64_t)a.us ^ (uint64_t)b.us) >> (g_bit_storage(width.us) - 1) == 0;
}

static void merge(Tally *into, const Tally *tally)
{
    into->end = stamp_later(into->end, tally->end);
    into->date.us = MAX(into->date.us, tally->date.us);
    into->url = (Digest){{0}};
    into->count += tally->count;
}

static guint count_within(const GArray *tallies, Span span, MonoTime now)
{
    guint count = 0;

    for (guint i = 0; i < tallies->len; i++)
        count += mono_before(now, elapsed_after(g_array_index(tallies, Tally, i).end, span));
    return count;
}

void tallies_compact(GArray *tallies, Horizon horizon, guint allowance, MonoTime now)
{
    bool crowded = count_within(tallies, horizon.longest, now) > allowance;
    Span live_width = crowded ? (Span){horizon.longest.us / MAX(allowance / 2, 1)} : SPAN_ZERO;
    Tally *all = (Tally *)tallies->data, *open[SORTS] = {NULL};
    guint kept = 0;

    g_array_sort(tallies, tally_compare);
    for (guint i = 0; i < tallies->len; i++) {
        Tally tally = all[i], **bucket = &open[sort_of(&tally)];
        bool live = mono_before(now, elapsed_after(tally.end, horizon.longest));
        Span age = mono_since(now, tally.end.at), width = live ? live_width : (Span){age.us / 8};
        bool alone = tallies->len - i <= NEWEST_KEPT ||
                     mono_before(now, elapsed_after(tally.end, horizon.per_url));

        if (!live && age.us > TALLY_KEPT.us)
            continue;
        if (!alone && *bucket && share_bucket((*bucket)->end.at, tally.end.at, width)) {
            merge(*bucket, &tally);
        } else {
            *bucket = &all[kept++];
            **bucket = tally;
        }
    }
    g_array_set_size(tallies, kept);
}
