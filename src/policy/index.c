/*
 * Patterns are grouped by the literal start of their path, and the groups sorted. The groups whose
 * prefix starts a given path are all ancestors of the last group that sorts no later than the path,
 * so a binary search and a short climb find them.
 *
 * A crowded group files each pattern under the rarest of its traits, and a URL tries only those
 * that are filed under one of its own.
 */
#include "policy/index.h"

#include <stdlib.h>

/* Working out a URL's traits costs about as much as trying a few patterns. */
enum { TRAITS = 64, NO_TRAIT = TRAITS, CROWD = 4 };

typedef struct Candidate {
    const struct Candidate *next; /* in its file, by position */
    uint64_t traits;
    const Match *match;
    unsigned position;
} Candidate;

typedef struct Group {
    Text prefix;
    const struct Group *parent; /* the longest other prefix of this one */
    Candidate *first, *end;
    const Candidate *unfiled;
    const Candidate **files; /* one for each trait, or NULL */
} Group;

struct MatchIndex {
    Candidate *candidates;
    Group *groups;
    unsigned count, group_count;
    bool has_parameters;
};

static int compare_texts(Text a, Text b)
{
    int order = memcmp(a.data, b.data, MIN(a.size, b.size));

    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static int compare_candidates(const void *left, const void *right)
{
    const Candidate *a = left, *b = right;
    int order = compare_texts(glob_prefix(a->match->path), glob_prefix(b->match->path));

    return order ? order : (int)a->position - (int)b->position;
}

static const Group *climb_to_prefix(const Group *group, Text path)
{
    while (group && (group->prefix.size > path.size ||
                     memcmp(group->prefix.data, path.data, group->prefix.size) != 0))
        group = group->parent;
    return group;
}

static void form_groups(MatchIndex *index)
{
    Group *group = NULL;

    for (unsigned i = 0; i < index->count; i++) {
        Candidate *candidate = &index->candidates[i];
        Text prefix = glob_prefix(candidate->match->path);

        if (!group || !text_equal(group->prefix, prefix)) {
            const Group *parent = climb_to_prefix(group, prefix);

            group = &index->groups[index->group_count++];
            *group = (Group){.prefix = prefix, .parent = parent, .first = candidate};
        }
        group->end = candidate + 1;
    }
}

static unsigned rarest_trait(uint64_t traits, const unsigned counts[TRAITS])
{
    unsigned rarest = NO_TRAIT;

    for (unsigned trait = 0; trait < TRAITS; trait++)
        if (traits >> trait & 1 && (rarest == NO_TRAIT || counts[trait] < counts[rarest]))
            rarest = trait;
    return rarest;
}

static void file_group(Group *group)
{
    bool crowded = group->end - group->first >= CROWD;
    unsigned counts[TRAITS] = {0};

    if (crowded)
        group->files = g_new0(const Candidate *, TRAITS);
    for (const Candidate *each = group->first; crowded && each < group->end; each++)
        for (unsigned trait = 0; trait < TRAITS; trait++)
            counts[trait] += each->traits >> trait & 1;
    for (Candidate *each = group->end; each > group->first;) {
        each--;

        unsigned trait = crowded ? rarest_trait(each->traits, counts) : NO_TRAIT;
        const Candidate **file = trait == NO_TRAIT ? &group->unfiled : &group->files[trait];
        each->next = *file;
        *file = each;
    }
}

MatchIndex *match_index_new(const GPtrArray *matches)
{
    MatchIndex *index = g_new0(MatchIndex, 1);

    index->count = matches->len;
    index->candidates = g_new(Candidate, index->count);
    index->groups = g_new(Group, index->count);
    for (unsigned i = 0; i < index->count; i++) {
        const Match *match = matches->pdata[i];

        index->candidates[i] = (Candidate){NULL, match->traits, match, i};
        index->has_parameters |= match->parameters->len > 0;
    }
    if (index->count > 0)
        qsort(index->candidates, index->count, sizeof(Candidate), compare_candidates);
    form_groups(index);
    for (unsigned i = 0; i < index->group_count; i++)
        file_group(&index->groups[i]);
    return index;
}

void match_index_free(MatchIndex *index)
{
    for (unsigned i = 0; i < index->group_count; i++)
        g_free(index->groups[i].files);
    g_free(index->candidates);
    g_free(index->groups);
    g_free(index);
}

static const Group *deepest_group(const MatchIndex *index, Text path)
{
    unsigned low = 0, high = index->group_count;

    while (low < high) {
        unsigned middle = low + (high - low) / 2;

        if (compare_texts(index->groups[middle].prefix, path) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? climb_to_prefix(&index->groups[low - 1], path) : NULL;
}

static unsigned try_file(const Candidate *each, const Subject *subject, uint64_t traits,
                         unsigned best)
{
    for (; each && each->position < best; each = each->next)
        if (!(each->traits & ~traits) && match_accepts(each->match, subject))
            return each->position;
    return best;
}

unsigned match_index_find(const MatchIndex *index, const Subject *subject)
{
    unsigned best = index->count;
    uint64_t traits = 0;

    for (const Group *group = deepest_group(index, subject->path); group; group = group->parent) {
        best = try_file(group->unfiled, subject, UINT64_MAX, best);
        if (!group->files)
            continue;
        if (!traits)
            traits = match_traits(subject, index->has_parameters);
        for (uint64_t rest = traits; rest; rest &= rest - 1)
            best = try_file(group->files[__builtin_ctzll(rest)], subject, traits, best);
    }
    return best;
}
