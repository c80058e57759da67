#include "policy/gate/line.h"

static guint length_of(const Line *line)
{
    return line->instances ? line->instances->len : 0;
}

/* The length of the line, for one that is not in it. */
static guint position_of(const Line *line, uint64_t instance)
{
    guint position = 0;

    while (position < length_of(line) &&
           g_array_index(line->instances, uint64_t, position) != instance)
        position++;
    return position;
}

void line_clear(Line *line)
{
    g_clear_pointer(&line->instances, g_array_unref);
}

void line_apply(Line *line, const Record *record, uint64_t self)
{
    guint position = position_of(line, record->instance);

    if (!line->instances)
        line->instances = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    if (record->kind == RECORD_WANT) {
        if (position == length_of(line))
            g_array_append_val(line->instances, record->instance);
        line->asked = line->asked && record->instance != self;
        return;
    }
    if (record->instance == self)
        line->passed_over = false;
    else if (position_of(line, self) < position)
        line->passed_over = true;
    g_array_remove_range(line->instances, 0, MIN(position + 1, length_of(line)));
    line->yielding = false;
}

MonoTime line_turn(Line *line, uint64_t self, MonoTime now)
{
    if (!line->yielding)
        line->ready_since = now;

    MonoTime turn = mono_add(line->ready_since, (Span){LINE_GRACE.us * position_of(line, self)});
    line->yielding = mono_before(now, turn);
    return turn;
}

bool line_ask(Line *line, uint64_t self, bool ready)
{
    line->yielding = line->yielding && ready;
    if (line->asked || position_of(line, self) < length_of(line) || (line->passed_over && !ready))
        return false;
    line->asked = true;
    return true;
}
