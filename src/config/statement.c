#include "config/statement.h"

#include "base/error.h"
#include "base/spelling.h"
#include "policy/redaction.h"

enum { LONGEST_QUOTED_NAME = 16 };

static void report_unknown(const Context *context, const Line *line)
{
    Spelling spelling = {.typed = line->name};
    size_t plain = strspn(line->name, G_CSET_a_2_z "- ");

    for (const Setting *setting = setting_table; setting->name; setting++)
        spelling_offer(&spelling, setting->name);
    if (spelling.best)
        report_add(context->report, line->name_at, "unknown setting \"%s\"; did you mean \"%s\"?",
                   line->name, spelling.best);
    else if (!line->name[plain] && plain <= LONGEST_QUOTED_NAME && line->value[0] &&
             line->value[0] != '=')
        report_add(context->report, line->name_at, "unknown setting \"%s\"; see weir.conf(5)",
                   line->name);
    else /* It may be the tail of a key that an editor has wrapped. */
        report_add(context->report, line->name_at, "unknown setting; see weir.conf(5)");
}

static const char *describe_scope(Scope scope)
{
    if (scope == AT_TOP)
        return "at the top of the file, before any section";
    if (scope == AT_API)
        return "in an [api] section";
    if (scope == AT_RULE)
        return "in a [rule] section";
    return "in an [api] section or one of its rules, so that it goes only to that API's url";
}

static bool is_none(const Statement *statement)
{
    return statement->setting->flags & CLEARABLE &&
           text_is(text_of(statement->line->value), "none");
}

static bool has_variable(const Line *line)
{
    return strstr(line->value, "${") != NULL;
}

static bool check_text(const char *text, GError **error)
{
    if (!text[strspn(text, ", \t")])
        return error_set(error, ERROR_INVALID, "the value is missing");
    for (const char *c = text; *c; c++)
        if (g_ascii_iscntrl(*c) && *c != '\t')
            return error_set(error, ERROR_INVALID, "the value has a control character");
    return g_utf8_validate(text, -1, NULL) ||
           error_set(error, ERROR_INVALID, "the value is not UTF-8; save the file as UTF-8");
}

static bool read_value(const Context *context, Section *section, Statement *statement,
                       size_t *fault, GError **error)
{
    const Setting *setting = statement->setting;
    const Line *line = statement->line;
    const char *stand_in =
        context->source->outline && setting->flags & DISPENSABLE ? "unset" : NULL;
    g_autofree char *text =
        lines_expand(line->value, context->source->environment, stand_in, fault, error);
    g_autoptr(GString) meaning = g_string_new(NULL);

    if (!text || !check_text(g_strstrip(text), error))
        return false;

    Reading reading = {text,           context->source, context->folder,
                       section->scope, context->pool,   .meaning = meaning};
    bool may_quote = setting->flags & PRIVATE || !has_variable(line);
    if (setting->read(&reading, setting_field(setting, &section->own), may_quote ? error : NULL)) {
        statement->meaning = pool_string(context->pool, meaning->len ? meaning->str : text);
        return true;
    }
    if (!may_quote)
        return error_set(error, ERROR_INVALID,
                         "with its variables filled in, this is no value for \"%s\"; see "
                         "weir.conf(5)",
                         setting->name);
    *fault = reading.fault;
    return false;
}

void statement_add(const Context *context, Section *section, const Setting *setting,
                   const Line *line)
{
    Statement *statement = pool_zeroed(context->pool, sizeof(Statement));
    g_autoptr(GError) error = NULL;
    Place place = line->value_at;
    size_t fault = 0;

    *statement = (Statement){setting, line, NULL};
    if (setting->flags & LIST && !*(GPtrArray **)setting_field(setting, &section->own))
        *(GPtrArray **)setting_field(setting, &section->own) = pool_list(context->pool);
    g_ptr_array_add(section->statements, statement);
    if (!section->firsts[setting - setting_table])
        section->firsts[setting - setting_table] = statement;

    if (is_none(statement)) {
        statement->meaning = "none";
    } else if (!read_value(context, section, statement, &fault, &error)) {
        place.column += (unsigned)fault;
        report_add(context->report, place, "%s: %s", setting->name, error->message);
    }
}

static bool may_follow(const Context *context, const Statement *first, const Line *line)
{
    Statement next = {first->setting, line, NULL};

    if (!(first->setting->flags & REPEATABLE))
        report_add(context->report, line->name_at,
                   "\"%s\" is already set on line %u; keep one of the two", line->name,
                   first->line->name_at.line);
    else if (is_none(first) || is_none(&next))
        report_add(context->report, line->name_at, "\"none\" cannot stand beside other %s lines",
                   line->name);
    else
        return true;
    return false;
}

void statement_read(const Context *context, Section *section, const Line *line)
{
    const Setting *setting = setting_find(line->name);
    const Statement *first = setting ? section_statement(section, setting->name) : NULL;

    if (!setting)
        report_unknown(context, line);
    else if (!(setting->scope & section->scope))
        report_add(context->report, line->name_at, "\"%s\" belongs %s", setting->name,
                   describe_scope(setting->scope));
    else if (!first || may_follow(context, first, line))
        statement_add(context, section, setting, line);
}

/* Only the path and query are of interest, so any host will do. */
static char *redact_url(const char *text, const Settings *settings)
{
    static const char stand_in[] = "http://host";
    const char *scheme_end = strstr(text, "://");
    const char *rest =
        scheme_end && scheme_end + 1 == strpbrk(text, "/?") ? scheme_end + strlen("://") : text;

    rest += strcspn(rest, "/?");
    if (!*rest)
        return g_strdup(text);

    g_autofree char *whole = g_strconcat(stand_in, rest, NULL);
    Url url;
    g_autofree char *redacted = url_parse(whole, &url, NULL) ? redaction_url(&url, settings) : NULL;
    return g_strdup_printf("%.*s%s", (int)(rest - text), text,
                           redacted ? redacted + strlen(stand_in) : "(hidden)");
}

char *statement_show(const Statement *statement, const Settings *settings)
{
    static const char *const urls[] = {"url", "match", "watch", NULL};
    const char *written = statement->line->value, *name = statement->setting->name;
    const char *text = has_variable(statement->line) ? written : statement->meaning;

    if (!(statement->setting->flags & PRIVATE) || is_none(statement))
        return g_strdup(text);
    if (g_strv_contains(urls, name))
        return redact_url(text, settings);
    if (g_str_equal(name, "header") || g_str_equal(name, "query"))
        return g_strdup_printf("%.*s (hidden)", (int)strcspn(text, ":= \t"), text);
    return g_strdup("(hidden)");
}
