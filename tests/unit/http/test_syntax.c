#include "messages.h"

static void test_tokens(void)
{
    g_assert_true(syntax_is_token(text_of("M-SEARCH_1.0~")));
    g_assert_false(syntax_is_token(text_of("")));
    g_assert_false(syntax_is_token(text_of("a b")));
    g_assert_false(syntax_is_token((Text){"a\0b", 3}));
}

static void test_items_respect_quotes(void)
{
    Text rest = text_of(" , a\t,b=\"x,\\\",y\" ,, \"open,"), item;

    g_assert_true(syntax_next_item(&rest, ',', &item));
    assert_text(item, "a");
    g_assert_true(syntax_next_item(&rest, ',', &item));
    assert_text(item, "b=\"x,\\\",y\"");
    g_assert_true(syntax_next_item(&rest, ',', &item));
    assert_text(item, "\"open,");
    g_assert_false(syntax_next_item(&rest, ',', &item));
}

static void test_numbers_saturate(void)
{
    int64_t number = 0;

    g_assert_true(syntax_parse_number(text_of("0042"), &number));
    g_assert_cmpint(number, ==, 42);
    g_assert_true(syntax_parse_number(text_of("99999999999999999999999"), &number));
    g_assert_cmpint(number, ==, INT64_MAX);
    g_assert_false(syntax_parse_number(text_of(""), &number));
    g_assert_false(syntax_parse_number(text_of("-1"), &number));
    g_assert_false(syntax_parse_number(text_of("1.0"), &number));
}

static void test_searches_ignore_case(void)
{
    g_assert_true(syntax_contains(text_of("X-RATELIMIT"), "RateLimit"));
    g_assert_false(syntax_contains((Text){"X-RateLimit", 10}, "RateLimit"));
    assert_text(syntax_unquote(text_of("\"a\"")), "a");
    assert_text(syntax_unquote(text_of("\"")), "\"");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/syntax/tokens", test_tokens);
    g_test_add_func("/syntax/items-respect-quotes", test_items_respect_quotes);
    g_test_add_func("/syntax/numbers-saturate", test_numbers_saturate);
    g_test_add_func("/syntax/searches-ignore-case", test_searches_ignore_case);
    return g_test_run();
}
