#include "callers.h"
#include "policy/redaction.h"

#define API "[api a]\nurl = https://a.test\n"

static void test_urls(void)
{
    static const char *const cases[][2] = {
        {"/v1/getCurrentWeather/2027-01-04?author=Le%20Guin&at=2027-01-04T12%3A00&key=&x", NULL},
        {"/?a=1&API%5FKEY=x&appid=y&mine=z",
         "/?a=1&API%5FKEY=REDACTED&appid=REDACTED&mine=REDACTED"},
        {"/Zq81LmXw02KdPe7T/estimate", "/REDACTED/estimate"},
        {"/bot123:AAHdqTcvCH-vGWJxfSe_ofSAs/getMe", "/REDACTED/getMe"},
        {"/a;jsessionid=1/b?to=%2F%3Fkey%3D1&f=a=1", "/REDACTED/b?to=REDACTED&f=a=1"},
        {"/apikey/abc/mine/d/e", "/apikey/REDACTED/mine/REDACTED/e"},
        {"/?u=123e4567-e89b-12d3-a456-426614174000", "/?u=REDACTED"},
        {"/?c=QWERTYUIOPASDFGH&abcdefghijklmnopqrstuvwxyz", "/?c=REDACTED&REDACTED"},
    };
    g_autoptr(Caller) caller = caller_new("secret = mine", "");

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strconcat("http://a", cases[i][0], NULL);
        Url url;

        g_assert_true(url_parse(text, &url, NULL));
        g_autofree char *shown = redaction_url(&url, caller_settings(caller));
        g_assert_cmpstr(shown + strlen("http://a"), ==, cases[i][1] ? cases[i][1] : cases[i][0]);
    }
}

static void test_echoes_in_any_spelling(void)
{
    static const char *const echoes[] = {
        "a/b+c=",           "a%2Fb%2Bc%3D", "a%2fb%2bc%3d",
        "a\\/b+c=",         "a/b c=",       "a%252Fb%252Bc%253D",
        "Zq81LmXw02KdPe7T", "bearer-1",     "crumb",
        "sk_test",          "hunter2",      "ours",
        "0123456789abcdef",
    };
    g_autoptr(Caller) caller = caller_with_body(
        API "header = X-Token: ours", "GET",
        "https://a.test/Zq81LmXw02KdPe7T.json?key=a%2Fb%2Bc%3D&q=oslo",
        "X-Auth: Bearer bearer-1\nCookie: a=1; b=\"crumb\"\nX-Client: 0123456789abcdef\n"
        "Authorization: Basic c2tfdGVzdDpodW50ZXIy\nX-Request-Id: fedcba9876543210",
        "");
    g_autoptr(GPtrArray) secrets = redaction_credentials(caller->request, caller->lookup.route);

    for (size_t i = 0; i < G_N_ELEMENTS(echoes); i++) {
        g_autofree char *body = g_strdup_printf("{\"you sent\": \"%s\"}", echoes[i]);

        g_test_message("%s", body);
        g_assert_true(redaction_occurs(secrets, text_of(body)));
    }
    g_assert_false(redaction_occurs(secrets, text_of("oslo 1 Bearer fedcba9876543210")));
    g_assert_false(redaction_occurs(secrets, (Text){0}));
}

static void test_keyed_credentials_leave_out_what_may_differ(void)
{
    g_autoptr(Caller) caller = caller_with_body(
        API "query = key=ours\nignore = sig\nignore = nonce\nignore = header Authorization", "GET",
        SOME_URL "?key=dummy&sig=signed&nonce=0123456789abcdef&token=kept",
        "Authorization: rotating", "");
    g_autoptr(GPtrArray) all = redaction_credentials(caller->request, caller->lookup.route);
    g_autoptr(GPtrArray) keyed = redaction_keyed_credentials(caller->request, caller->lookup.route);
    char first[] = "ours dummy signed 0123456789abcdef kept rotating";
    g_autofree char *second = g_strdup(first);

    redaction_mask(all, first, strlen(first));
    redaction_mask(keyed, second, strlen(second));
    g_assert_cmpstr(first, ==, "**** dummy ****** 0123456789abcdef **** ********");
    g_assert_cmpstr(second, ==, "**** dummy signed 0123456789abcdef **** rotating");
}

static void test_masking_spares_plain_additions(void)
{
    g_autoptr(Caller) caller = caller_new(
        API "header = Authorization: Bearer abcd\nheader = User-Agent: Zq81LmXw02KdPe7T\n"
            "query = format=json\nquery = apikey=abcdef\nquery = u=0123456789abcdef",
        "X-Key: theirs");
    g_autoptr(GPtrArray) secrets = redaction_added_secrets(caller->lookup.route);
    char text[] = "abcdef,abcdabcd json theirs Zq81LmXw02KdPe7T 0123456789abcdef";

    g_assert_true(redaction_mask(secrets, text, strlen(text)));
    g_assert_cmpstr(text, ==, "******,******** json theirs Zq81LmXw02KdPe7T ****************");
    g_assert_false(redaction_mask(secrets, text, strlen(text)));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/redaction/urls", test_urls);
    g_test_add_func("/redaction/echoes-in-any-spelling", test_echoes_in_any_spelling);
    g_test_add_func("/redaction/keyed-credentials-leave-out-what-may-differ",
                    test_keyed_credentials_leave_out_what_may_differ);
    g_test_add_func("/redaction/masking-spares-plain-additions",
                    test_masking_spares_plain_additions);
    return g_test_run();
}
