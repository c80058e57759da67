/* A request's fields, a blank line and a response's, taken through every caching decision. */
#include "../unit/policy/callers.h"
#include "fuzz.h"
#include "http/directives.h"
#include "policy/redaction.h"
#include "policy/view.h"

enum { BODY_SIZE = 1000 };

static void check_reuse(const Caller *caller, const Copy *copy)
{
    Freshness freshness = freshness_of(copy, caller_settings(caller));
    Directives directives = directives_of(&copy->fields);
    Reuse reuse = freshness_reuse(copy, &freshness, &caller->lookup, after(10));

    g_assert_true(freshness_selects(copy, &freshness, &caller->lookup));
    g_assert_cmpint(reuse.age.us, >=, span_seconds(10).us);
    if (reuse.kind == REUSE_FRESH)
        g_assert_cmpint(reuse.ttl.us, >, 0);
    if (directives.no_cache || directives.is_private)
        g_assert_cmpint(reuse.kind, ==, REUSE_NOT);
}

static void check_view(const Caller *caller, const Copy *copy)
{
    View view = view_choose(caller->request, copy, BODY_SIZE);
    g_auto(Fields) fields = view_fields(&view, copy, BODY_SIZE);

    g_assert_cmpint(view.offset + view.length, <=, BODY_SIZE);
    g_assert_false(view.decoded && fields_have(&fields, FIELD_CONTENT_ENCODING));
}

static void fuzz(Text input)
{
    g_auto(GStrv) halves = g_strsplit(input.data, "\n\n", 2);

    if (g_strv_length(halves) < 2)
        return;

    g_autoptr(Caller) caller = caller_new("interval = 0\nstale = 1m", halves[0]);
    g_auto(Copy) first = answer(caller, halves[1]);
    g_auto(Copy) copy = storing_confirm(&first, &first.fields, after(0), SPAN_ZERO);
    Forward forward = forward_plan(caller->request, caller->lookup.route, &copy, "weir");

    storing_decide(&caller->lookup, &copy, &first);
    check_reuse(caller, &copy);
    check_view(caller, &copy);
    forward_clear(&forward);
    g_ptr_array_unref(redaction_credentials(caller->request, caller->lookup.route));
}
