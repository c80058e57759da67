#include "policy/condition.h"
#include "policy/document.h"

static bool holds(const char *text, int status, Text body)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) list = g_ptr_array_new();
    g_auto(Fields) fields = {0};
    size_t fault;
    g_autoptr(Condition) condition = condition_parse(text, &fault, &error);

    g_assert_no_error(error);
    g_ptr_array_add(list, condition);
    fields_add(&fields, "X-Left", "0");
    fields_add(&fields, "Warning", "first");
    fields_add(&fields, "Warning", "slow down");
    return conditions_hold(list, &(Evidence){status, &fields, body});
}

static void test_language(void)
{
    static const char body[] =
        "\ufeff{\"state\": \"done\", \"n\": 2.0, \"none\": null, \"a/b~\": 1,"
        "\"list\": [false, {\"Error Message\": \"caf\xe9 shut\"}],"
        "\"id\": 9007199254740993}";
    static const struct {
        const char *text;
        bool holds;
    } cases[] = {
        {"status 403", true},
        {"Status 200, 400 - 403", true},
        {"status 5xx", false},
        {"not status 500-599 and header x-left", true},
        {"status 403 and header Retry-After", false},
        {"header X-Left=0", true},
        {"header Warning contains \"slow d\"", true},
        {"header Warning = slow", false},
        {"body contains \"\\\"done\\\"\"", true},
        {"body contains DONE", false},
        {"json /state = \"done\"", true},
        {"json /state=done and not json /state = don", true},
        {"json /n = 2", true},
        {"json /n = \"2\"", false},
        {"json /none", false},
        {"json /none = null", true},
        {"json /absent = null", false},
        {"json /list/0", true},
        {"json /list/00", false},
        {"json /list/2", false},
        {"json /a~1b~0", true},
        {"json \"/list/1/Error Message\" contains shut", true},
        {"json /n contains 2", false},
        {"json /id = 9007199254740993", true},
        {"json /id = 9007199254740992", false},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        if (holds(cases[i].text, 403, text_of(body)) != cases[i].holds)
            g_test_fail_printf("%s", cases[i].text);
}

static void test_odd_bodies(void)
{
    g_assert_true(holds("not json /a and not body contains a", 200, (Text){0}));
    g_assert_false(holds("json /a", 200, text_of("{\"a\": [1, 2")));
    g_assert_false(holds("json /a", 200, text_of("<p>{\"a\": 1}</p>")));
    g_assert_true(holds("json /a", 200, text_of("{\"\\u0061\": 123456789012345678901234567890}")));
}

static void test_body_cut_at_the_limit(void)
{
    for (size_t shift = 0; shift < 24; shift += 5) {
        g_autoptr(GString) body = g_string_new("{\"ok\": true, \"rows\": [");

        while (body->len < CONDITION_BODY_LIMIT - 100 + shift)
            g_string_append_c(body, ' ');
        while (body->len < CONDITION_BODY_LIMIT)
            g_string_append(body, "{\"a\": \"],\\\"\", \"b\": [1]},");
        g_assert_true(holds("json /ok = true and json /rows/1/b/0 = 1", 200,
                            (Text){body->str, CONDITION_BODY_LIMIT}));
    }
}

static void test_depth_limit(void)
{
    g_autoptr(GString) body = g_string_new("1");

    for (int depth = 1; depth <= DOCUMENT_MAX_DEPTH + 1; depth++) {
        g_string_append_c(g_string_prepend_c(body, '['), ']');
        g_assert_cmpint(holds("json /0", 200, text_of(body->str)), ==, depth <= DOCUMENT_MAX_DEPTH);
    }
}

static void test_faults_are_pointed_at(void)
{
    static const struct {
        const char *text;
        size_t fault;
        const char *message;
    } cases[] = {
        {"202", 0, "status, header, body or json"},
        {"status 20", 7, "from 100 to 599"},
        {"status 599-500", 7, "lower status first"},
        {"status 200 or 203", 11, "repeat the setting"},
        {"status 200 and", 14, "status, header, body or json"},
        {"header Retry-After:", 7, "a header's name"},
        {"body \"x\"", 5, "\"contains\""},
        {"body contains 'x'", 14, "double quotes"},
        {"body contains rate limit", 19, "double quotes"},
        {"body contains \"x", 14, "a closed string"},
        {"json status", 5, "a JSON pointer"},
        {"json /a~2", 5, "a JSON pointer"},
        {"json /a!=1", 8, "in place of \"!=\""},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        size_t fault = 0;

        g_assert_null(condition_parse(cases[i].text, &fault, &error));
        g_assert_cmpuint(fault, ==, cases[i].fault);
        g_assert_nonnull(strstr(error->message, cases[i].message));
    }
}

static void test_tests_are_limited(void)
{
    g_autoptr(GString) text = g_string_new("status 200");
    size_t fault;

    for (int i = 1; i < CONDITION_MAX_TESTS; i++)
        g_string_append(text, " and status 200");
    g_assert_true(holds(text->str, 200, text_of("")));
    g_assert_null(condition_parse(g_string_append(text, " and status 200")->str, &fault, NULL));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/condition/language", test_language);
    g_test_add_func("/condition/odd-bodies", test_odd_bodies);
    g_test_add_func("/condition/cut-body", test_body_cut_at_the_limit);
    g_test_add_func("/condition/depth-limit", test_depth_limit);
    g_test_add_func("/condition/faults", test_faults_are_pointed_at);
    g_test_add_func("/condition/tests-limit", test_tests_are_limited);
    return g_test_run();
}
