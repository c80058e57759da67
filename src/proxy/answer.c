#include "proxy/answer.h"

#include "base/json.h"

static const struct {
    int status;
    const char *type, *title;
} problems[] = {
#define X(id, status, type, title) [PROBLEM_##id] = {status, type, title},
    PROBLEMS(X)
#undef X
};

Answer *answer_page(int status, const char *content_type, Text body)
{
    g_autoptr(Spool) spool = spool_of(body.data, body.size);
    Answer *answer = g_new0(Answer, 1);
    Copy copy = {.status = status};

    fields_add(&copy.fields, "Content-Type", content_type);
    fields_add(&copy.fields, "Cache-Control", "no-store");
    fields_add(&copy.fields, "X-Content-Type-Options", "nosniff");
    answer->source = SOURCE_WEIR;
    answer->entry = entry_new(copy, spool);
    return answer;
}

Answer *answer_problem(Problem problem, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    int status = problems[problem].status;
    g_autofree char *detail = g_utf8_make_valid(raw, -1);
    g_autoptr(json_t) object = json_pack("{s:i, s:s, s:s}", "status", status, "title",
                                         problems[problem].title, "detail", detail);
    g_autofree char *json = json_dumps(object, JSON_INDENT(2));
    g_autofree char *body = g_strconcat(json, "\n", NULL);
    Answer *answer = answer_page(status, "application/problem+json", text_of(body));

    answer->problem = problem;
    fields_add_printf(&answer->extra, "Proxy-Status", "weir; error=%s", problems[problem].type);
    return answer;
}

Answer *answer_from_cache(Entry *entry, Span age, Span ttl)
{
    Answer answer = {.source = SOURCE_CACHE,
                     .entry = entry_ref(entry),
                     .is_whole = true,
                     .age = age,
                     .ttl = ttl};

    return g_memdup2(&answer, sizeof answer);
}

char *answer_detail(const Answer *answer)
{
    Spool *body = answer->entry->body;
    g_autoptr(json_t) object = json_loadb(spool_memory(body), (size_t)spool_size(body), 0, NULL);

    return g_strdup(json_string_value(json_object_get(object, "detail")));
}

Answer *answer_copy(const Answer *answer)
{
    Answer *copy = g_memdup2(answer, sizeof *answer);

    entry_ref(copy->entry);
    copy->extra = fields_copy(&answer->extra);
    return copy;
}

void answer_clear(Answer *answer)
{
    entry_unref(answer->entry);
    fields_clear(&answer->extra);
}

void answer_free(Answer *answer)
{
    answer_clear(answer);
    g_free(answer);
}
