#include "http/range.h"

#include "http/syntax.h"

static const Range ignored = {.kind = RANGE_IGNORED};

static Range range_from(int64_t first, int64_t last, int64_t size)
{
    if (first >= size)
        return (Range){.kind = RANGE_UNSATISFIABLE};
    return (Range){RANGE_SATISFIABLE, first, MIN(last, size - 1) - first + 1};
}

static Range parse_one(Text text, int64_t size)
{
    int64_t first, last = INT64_MAX;
    Text from, to;

    if (!syntax_split(text, '-', &from, &to) || (to.size > 0 && !syntax_parse_number(to, &last)))
        return ignored;
    if (from.size == 0 && to.size > 0)
        return range_from(size - MIN(last, size), size, size);
    if (!syntax_parse_number(from, &first) || last < first)
        return ignored;
    return range_from(first, last, size);
}

Range range_parse(const char *value, int64_t size)
{
    Text unit, ranges, first, second;

    syntax_split(text_of(value), '=', &unit, &ranges);
    /* No Content-Range can describe a part of an empty body. */
    if (size == 0 || !text_is(unit, "bytes") || !syntax_next_item(&ranges, ',', &first) ||
        syntax_next_item(&ranges, ',', &second))
        return ignored;
    return parse_one(first, size);
}
