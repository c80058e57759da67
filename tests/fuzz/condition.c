/* A condition, then optionally a line break and a body to try it on. */
#include "policy/condition.h"
#include "fuzz.h"
#include "http/syntax.h"

static bool holds(Condition *condition, Text body)
{
    g_autoptr(GPtrArray) list = g_ptr_array_new();

    g_ptr_array_add(list, condition);
    return conditions_hold(list, &(Evidence){200, &(Fields){0}, body});
}

static void fuzz(Text input)
{
    size_t fault = 0;
    Text line, body;

    syntax_split(input, '\n', &line, &body);
    g_autofree char *text = g_strndup(line.data, line.size);
    g_autoptr(Condition) condition = condition_parse(text, &fault, NULL);
    if (!condition) {
        g_assert_cmpuint(fault, <=, line.size);
        return;
    }
    g_autoptr(Condition) again = condition_parse(condition_text(condition), &fault, NULL);
    g_assert_nonnull(again);
    g_assert_cmpstr(condition_text(again), ==, condition_text(condition));
    g_assert_cmpint(holds(again, body), ==, holds(condition, body));
}
