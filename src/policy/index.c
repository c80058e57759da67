/*
 * Patterns are grouped by the literal start of their path, and the groups sorted. The groups whose
 * prefix starts a given path are all ancestors of the last group that sorts no later than the path,
 * so a binary search and a short climb find them. Inside a group, traits sift hosts and parameters.
 */
#include "policy/index.h"

#include <stdlib.h>

typedef struct {
    uint64_t traits;
    const Match *match;
    unsigned position;
} Candidate;

typedef struct Group {
    Text prefix;
    const struct Group *parent; /* the longest other prefix of this one */
    const Candidate *first, *end;
    bool has_traits;
} Group;

struct MatchIndex {
    Candidate *candidates;
    Group *groups;
    unsigned count, group_count;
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
        const Candidate *candidate = &index->candidates[i];
        Text prefix = glob_prefix(candidate->match->path);

        if (!group || !text_equal(group->prefix, prefix)) {
            const Group *parent = climb_to_prefix(group, prefix);

            group = &index->groups[index->group_count++];
            *group = (Group){.prefix = prefix, .parent = parent, .first = candidate};
        }
        group->end = candidate + 1;
        group->has_traits |= candidate->traits != 0;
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

        index->candidates[i] = (Candidate){match->traits, match, i};
    }
    if (index->count > 0)
        qsort(index->candidates, index->count, sizeof(Candidate), compare_candidates);
    form_groups(index);
    return index;
}

void match_index_free(MatchIndex *index)
{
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

unsigned match_index_find(const MatchIndex *index, const Subject *subject)
{
    unsigned best = index->count;
    uint64_t traits = 0;

    for (const Group *group = deepest_group(index, subject->path); group; group = group->parent) {
        /* Working the traits out costs about as much as trying one pattern. */
        bool sift = group->has_traits && group->end - group->first > 2;

        if (sift && !traits)
            traits = match_traits(subject);

        uint64_t lacking = sift ? ~traits : 0;
        for (const Candidate *each = group->first; each < group->end; each++) {
            if (each->traits & lacking)
                continue;
            if (each->position > best)
                break;
            if (match_accepts(each->match, subject))
                best = each->position;
        }
    }
    return best;
}
