#include "policy/condition.h"

#include "base/error.h"
#include "http/syntax.h"
#include "policy/document.h"

enum { FIRST_STATUS = 100, LAST_STATUS = 599 };

typedef enum { TEST_STATUS, TEST_HEADER, TEST_BODY, TEST_JSON } TestKind;

typedef struct {
    TestKind kind;
    bool negated;
    bool statuses[LAST_STATUS + 1];
    char *header;
    char **pointer;
    bool partly;     /* "contains" rather than "=" */
    char *text;      /* to compare with, or NULL */
    json_t *literal; /* for a json test's "=" */
} Test;

struct Condition {
    GArray *tests; /* Test; all must hold */
    GString *text;
};

/* When parsing fails, the cursor is on the fault. */
typedef struct {
    const char *cursor;
    GString *text;
    GError **error;
} Parser;

static void advance(Parser *parser, size_t size)
{
    parser->cursor += size + strspn(parser->cursor + size, " \t");
}

static bool expected(Parser *parser, const char *what)
{
    return error_set(parser->error, ERROR_INVALID, "expected %s", what);
}

/* Takes a keyword or a mark. */
static bool take(Parser *parser, const char *word)
{
    size_t size = strlen(word);

    if (g_ascii_strncasecmp(parser->cursor, word, size) != 0 ||
        (g_ascii_isalpha(*word) && g_ascii_isalnum(parser->cursor[size])))
        return false;
    advance(parser, size);
    g_string_append_printf(parser->text, "%s%s", parser->text->len && *word != ',' ? " " : "",
                           word);
    return true;
}

/* A quoted string, with JSON's escapes, or a bare word. */
static char *take_string(Parser *parser, const char *what)
{
    size_t size = strcspn(parser->cursor, " \t=");
    char *string;

    if (*parser->cursor == '"') {
        json_error_t end;
        g_autoptr(json_t) quoted =
            json_loads(parser->cursor, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &end);

        if (!quoted) {
            expected(parser, "a closed string, in UTF-8, with \\\" for a quote and \\\\ for \\");
            return NULL;
        }
        size = (size_t)end.position;
        string = g_strdup(json_string_value(quoted));
    } else if (size > 0 && *parser->cursor != '\'' && !(*parser->cursor & 0x80)) {
        string = g_strndup(parser->cursor, size);
    } else {
        expected(parser, what);
        return NULL;
    }
    g_string_append_len(g_string_append_c(parser->text, ' '), parser->cursor, (gssize)size);
    advance(parser, size);
    return string;
}

/* "404", or "4xx" for all of a class. */
static bool take_status(Parser *parser, int *first, int *last)
{
    const char *at = parser->cursor;
    Text word = {at, strspn(at, "0123456789xX")};
    int64_t number = 0;
    bool is_class = word.size == 3 && text_is((Text){at + 1, 2}, "xx");

    syntax_parse_number((Text){at, is_class ? 1 : word.size}, &number);
    number *= is_class ? 100 : 1;
    if (word.size != 3 || number < FIRST_STATUS || number > LAST_STATUS)
        return expected(parser, "a status from 100 to 599, like 202, 500-599 or 5xx");
    *first = (int)number;
    *last = *first + (is_class ? 99 : 0);
    g_string_append_printf(parser->text, " %.3s", at);
    advance(parser, word.size);
    return true;
}

static bool parse_status(Parser *parser, Test *test)
{
    do {
        const char *start = parser->cursor;
        int first = 0, last = 0, unused;

        if (!take_status(parser, &first, &last) ||
            (take(parser, "-") && !take_status(parser, &unused, &last)))
            return false;
        if (last < first) {
            parser->cursor = start;
            return expected(parser, "the lower status first, like 500-599");
        }
        for (int status = first; status <= last; status++)
            test->statuses[status] = true;
    } while (take(parser, ","));
    return true;
}

/* The optional `= VALUE` or `contains TEXT`. */
static bool parse_comparison(Parser *parser, Test *test)
{
    test->partly = take(parser, "contains");
    if (!test->partly && !take(parser, "="))
        return test->kind != TEST_BODY || expected(parser, "\"contains\" after \"body\"");

    bool quoted = *parser->cursor == '"';
    test->text = take_string(parser, "a value, or text in straight double quotes");
    if (test->text && test->kind == TEST_JSON && !test->partly) {
        test->literal = quoted ? NULL : json_loads(test->text, JSON_DECODE_ANY, NULL);
        if (!test->literal)
            test->literal = json_text(test->text);
    }
    return test->text != NULL;
}

static bool parse_header(Parser *parser, Test *test)
{
    static const char what[] = "a header's name, like Retry-After";
    const char *start = parser->cursor;

    if (!(test->header = take_string(parser, what)))
        return false;
    if (!syntax_is_token(text_of(test->header))) {
        parser->cursor = start;
        return expected(parser, what);
    }
    return parse_comparison(parser, test);
}

static bool parse_json(Parser *parser, Test *test)
{
    static const char what[] = "a JSON pointer, like /job/status, with ~0 for ~ and ~1 for /";
    const char *start = parser->cursor;
    g_autofree char *pointer = take_string(parser, what);

    if (!pointer)
        return false;
    if (!(test->pointer = document_split_pointer(pointer))) {
        parser->cursor = start;
        return expected(parser, what);
    }
    if (*start != '"' && g_str_has_suffix(pointer, "!"))
        return expected(parser, "\"not json ... = VALUE\" in place of \"!=\"");
    return parse_comparison(parser, test);
}

static bool parse_test(Parser *parser, Test *test)
{
    static const struct {
        const char *word;
        bool (*parse)(Parser *parser, Test *test);
    } kinds[] = {
        [TEST_STATUS] = {"status", parse_status},
        [TEST_HEADER] = {"header", parse_header},
        [TEST_BODY] = {"body", parse_comparison},
        [TEST_JSON] = {"json", parse_json},
    };

    test->negated = take(parser, "not");
    for (test->kind = 0; test->kind < G_N_ELEMENTS(kinds); test->kind++)
        if (take(parser, kinds[test->kind].word))
            return kinds[test->kind].parse(parser, test);
    return expected(parser, "status, header, body or json, as in: status 403 and body contains "
                            "\"limit\"");
}

static void test_clear(void *data)
{
    Test *test = data;

    g_free(test->header);
    g_strfreev(test->pointer);
    g_free(test->text);
    json_decref(test->literal);
}

static bool parse_tests(Parser *parser, GArray *tests)
{
    do {
        if (tests->len == CONDITION_MAX_TESTS)
            return error_set(parser->error, ERROR_TOO_LARGE, "a line holds at most %d tests",
                             CONDITION_MAX_TESTS);
        g_array_set_size(tests, tests->len + 1);
        if (!parse_test(parser, &g_array_index(tests, Test, tests->len - 1)))
            return false;
    } while (take(parser, "and"));

    return !*parser->cursor ||
           expected(parser, "\"and\" or the end of the line; for \"or\", repeat the setting on "
                            "another line, and put text with spaces in double quotes");
}

Condition *condition_parse(const char *text, size_t *fault, GError **error)
{
    g_autoptr(Condition) condition = g_new0(Condition, 1);

    condition->tests = g_array_new(false, true, sizeof(Test));
    condition->text = g_string_new(NULL);
    g_array_set_clear_func(condition->tests, test_clear);

    Parser parser = {text, condition->text, error};
    advance(&parser, 0);
    if (parse_tests(&parser, condition->tests))
        return g_steal_pointer(&condition);
    *fault = (size_t)(parser.cursor - text);
    return NULL;
}

void condition_free(Condition *condition)
{
    g_array_unref(condition->tests);
    g_string_free(condition->text, true);
    g_free(condition);
}

const char *condition_text(const Condition *condition)
{
    return condition->text->str;
}

static bool has_test(const Condition *condition, TestKind kind)
{
    for (unsigned i = 0; i < condition->tests->len; i++)
        if (g_array_index(condition->tests, Test, i).kind == kind)
            return true;
    return false;
}

bool condition_tests_status(const Condition *condition)
{
    return has_test(condition, TEST_STATUS);
}

bool conditions_need_body(const GPtrArray *conditions)
{
    for (unsigned i = 0; i < conditions->len; i++)
        if (has_test(conditions->pdata[i], TEST_BODY) || has_test(conditions->pdata[i], TEST_JSON))
            return true;
    return false;
}

/* The body is parsed at most once for a list, and only if a test gets that far. */
typedef struct {
    const Evidence *evidence;
    bool parsed;
    json_t *document;
} Trial;

static bool text_passes(const Test *test, Text text)
{
    if (!test->text)
        return true;
    if (!test->partly)
        return text_equal(text, text_of(test->text));
    return text.size > 0 && memmem(text.data, text.size, test->text, strlen(test->text));
}

static bool header_passes(const Test *test, const Fields *fields)
{
    for (unsigned i = 0; i < fields->count; i++)
        if (text_is(fields->items[i].name, test->header) &&
            text_passes(test, fields->items[i].value))
            return true;
    return false;
}

static bool json_passes(const Test *test, Trial *trial)
{
    Text body = trial->evidence->body;

    if (!document_may_have(body, test->pointer))
        return false;
    if (!trial->parsed)
        trial->document = document_parse(body, body.size >= CONDITION_BODY_LIMIT);
    trial->parsed = true;

    const json_t *value = document_find(trial->document, test->pointer);
    if (!test->text)
        return value && !json_is_null(value);
    if (test->partly)
        return text_passes(test, (Text){json_string_value(value), json_string_length(value)});
    if (json_is_number(value) && json_is_number(test->literal) &&
        json_typeof(value) != json_typeof(test->literal))
        return json_number_value(value) == json_number_value(test->literal);
    return json_equal(value, test->literal);
}

static bool test_passes(const Test *test, Trial *trial)
{
    const Evidence *evidence = trial->evidence;

    switch (test->kind) {
    case TEST_STATUS:
        return evidence->status >= FIRST_STATUS && evidence->status <= LAST_STATUS &&
               test->statuses[evidence->status];
    case TEST_HEADER:
        return header_passes(test, evidence->fields);
    case TEST_BODY:
        return text_passes(test, evidence->body);
    case TEST_JSON:
        return json_passes(test, trial);
    }
    g_assert_not_reached();
}

static bool condition_holds(const Condition *condition, Trial *trial)
{
    for (unsigned i = 0; i < condition->tests->len; i++) {
        const Test *test = &g_array_index(condition->tests, Test, i);

        if (test_passes(test, trial) == test->negated)
            return false;
    }
    return true;
}

bool conditions_hold(const GPtrArray *conditions, const Evidence *evidence)
{
    Trial trial = {.evidence = evidence};
    bool holds = false;

    for (unsigned i = 0; i < conditions->len && !holds; i++)
        holds = condition_holds(conditions->pdata[i], &trial);
    json_decref(trial.document);
    return holds;
}
