#include "callers.h"
#include "policy/credential.h"

static void test_names(void)
{
    static const char *const names[] = {"X-Api-KEY", "Private-Token", "Authorization", "Cookie",
                                        "X-Secret",  "session",       "Password",      "X-JWT",
                                        "Signature", "X-Credential"};
    g_autoptr(Caller) caller = caller_new("secret = pin", "");

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        g_assert_true(credential_has_word(text_of(names[i])));
    g_assert_false(credential_has_word((Text){"X-Key", 4}));
    g_assert_true(credential_is_parameter(text_of("%50IN"), caller_settings(caller)));
    g_assert_false(credential_is_parameter(text_of("keyword"), caller_settings(caller)));
}

static void test_looks(void)
{
    g_assert_true(credential_has_token(text_of("0123456789abcdef"), true));
    g_assert_false(credential_has_token(text_of("0123456789abcde"), false));
    g_assert_true(credential_has_token(text_of("temperature_2m_max"), false));
    g_assert_false(credential_has_token(text_of("temperature_2m_max"), true));
    g_assert_false(credential_has_token(text_of("1799064000000000000"), false));
    g_assert_false(credential_has_token(text_of("internationalisation"), false));
}

static void append(Text piece, void *all)
{
    g_string_append_printf(all, "[%.*s]", (int)piece.size, piece.data);
}

static void test_tokens_within_a_piece(void)
{
    g_autoptr(GString) all = g_string_new(NULL);

    credential_find_tokens(text_of("bot1:AAHdqTcvCH-vGWJxf,0123456789abcdef.json"), append, all);
    g_assert_cmpstr(all->str, ==, "[AAHdqTcvCH-vGWJxf][0123456789abcdef]");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/credential/names", test_names);
    g_test_add_func("/credential/looks", test_looks);
    g_test_add_func("/credential/tokens-within-a-piece", test_tokens_within_a_piece);
    return g_test_run();
}
