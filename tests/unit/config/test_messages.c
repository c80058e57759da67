/* The wording of mistakes and warnings, and what they must never show. */
#include "configs.h"

#include "config/summary.h"
#include "config/table.h"

#define API "[api a]\nurl = https://a.test\n"
#define SECRET "s3cr3tvalu3"

static const char *const environment[] = {"KEY=" SECRET, "EMPTY=", "LINES=a\nb: c", NULL};

static char *mistakes_in(const char *text)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Config) config = config_try(text, environment, NULL, &error);

    return g_strdup(config ? "" : error->message);
}

static void assert_one_line(const char *found, const char *start)
{
    if (!g_str_has_prefix(found, "weir.conf:") ||
        !g_str_has_prefix(found + strlen("weir.conf:"), start) || strchr(found, '\n'))
        g_test_fail_printf("expected %s, found %s", start, found);
}

static void test_mistakes(void)
{
    static const char *const cases[][2] = {
        {"intreval = 1s", "1:1: unknown setting \"intreval\"; did you mean \"interval\"?"},
        {"colour = red", "1:1: unknown setting \"colour\"; see weir.conf(5)"},
        {"wait = 1s\r\n  WAIT = 2s", "2:3: \"wait\" is already set on line 1; keep one"},
        {"interval = 300", "1:12: interval: \"300\" needs a unit"},
        {"interval = 5 per minute", "1:12: interval: expected a duration; for so many calls"},
        {"interval = 1h per url", "1:12: interval: \"per url\" belongs in a [rule]"},
        {"interval: 5m", "1:1: expected \"setting = value\""},
        {"interval = # later", "1:12: interval: the value is missing"},
        {"methods = ,", "1:11: methods: the value is missing"},
        {"timeout = 0", "1:11: timeout: this must be at least 1ms"},
        {"concurrency = 100001", "1:15: concurrency: expected a whole number from 1 to 100000"},
        {"fresh = 8|0400", "1:9: fresh: \"8\" is not a day"},
        {"fresh = 1-5|2500", "1:13: fresh: \"2500\" is not a time of day"},
        {"fresh = 1-5", "1:12: fresh: expected \"|\" and times after the days"},
        {"fresh = 1h\nfresh = never", "2:9: fresh: \"never\" cannot stand beside"},
        {"zone = America/New_Yrok",
         "1:8: zone: unknown time zone \"America/New_Yrok\"; did you mean \"America/New_York\"?"},
        {"zone = UTC+3", "1:8: zone: unknown time zone \"UTC+3\""},
        {"zone = Foo3", "1:8: zone: unknown time zone"},
        {"holidays = 2027-01-01 01/02/2027", "1:23: holidays: \"01/02/2027\" is not a date"},
        {"holidays = 2027-02-29", "1:12: holidays: there is no day 2027-02-29"},
        {"quota = 1.000 per day", "1:9: quota: expected a quota"},
        {"quota = 1000000001 per day", "1:9: quota: a quota allows from 1 to 1000000000"},
        {"quota = 5 per day at 00:00", "1:9: quota: expected the reset's time and zone"},
        {"quota = 5 per hour at 00:00 UTC", "1:9: quota: only a quota per day or per month"},
        {"quota = none\nquota = 5/s", "2:1: \"none\" cannot stand beside"},
        {"recheck = 4h for 10m", "1:11: recheck: expected how often and for how long"},
        {"methods = GET DELETE", "1:11: methods: only GET, HEAD and POST"},
        {"halt = status 200 or 203", "1:19: halt: expected \"and\" or the end of the line"},
        {"state = \"/tmp", "1:9: this quote is never closed"},
        {"state = \u201c/tmp\u201d", "1:9: this is a curly quote"},
        {"state = /caf\xe9", "1:9: state: the value is not UTF-8"},
        {"token = a${NOPE}", "1:10: token: the environment variable NOPE is not set"},
        {"token = ${EMPTY}", "1:9: token: the environment variable EMPTY is empty"},
        {"listen = example.com:80", "1:10: listen: expected a numeric address"},
        {"listen = 0.0.0.0:9347", "1:10: other machines can reach 0.0.0.0"},
        {"listen = 1\nlisten = [::]:1", "2:10: other machines can reach ::"},
        {"watch = /x", "1:9: watch: a path needs an API"},
        {"header = X-Key: 1", "1:1: \"header\" belongs in an [api] section or one of its rules"},
        {"[rule r]\nmatch = *\nquery = k=1", "3:1: \"query\" would go to any host that matches"},
        {"[rule r]", "1:2: [rule r] needs a \"match\""},
        {"[apis a]\nurl = x", "1:2: expected [api NAME] or [rule NAME]"},
        {"[api]", "1:5: expected a name for the section"},
        {"[api a]", "1:2: [api a] needs a \"url\" or a \"preset\""},
        {"[api a]\npreset = nope", "2:10: unknown preset"},
        {"[api a]\nurl = a.test", "2:7: url: the URL must start with http:// or https://"},
        {API "[API A]", "3:6: [api a] is already on line 1"},
        {API "listen = 1", "3:1: \"listen\" belongs at the top of the file"},
        {API "header = Host: b.test", "3:10: header: weir manages the header Host itself"},
        {API "header = A: ${LINES}", "3:10: header: the value has a control character"},
        {API "header = A: 1\nheader = a: 2", "4:10: header: an earlier line of this section"},
        {API "query = a=1&b=2", "3:9: query: repeat \"query\" for each parameter"},
        {API "[api b]\nurl = http://A.test.", "4:7: a.test already belongs to [api a]"},
        {API "[rule r]\napi = aa\nmatch = *", "4:7: there is no [api aa]; did you mean \"a\"?"},
        {"tunnel = *.test\n" API, "3:7: a.test is in \"tunnel\" too"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *message = mistakes_in(cases[i][0]);

        assert_one_line(message, cases[i][1]);
    }
}

static void test_every_mistake_is_reported_in_order(void)
{
    g_autoptr(GString) text = g_string_new("[rule r]\nwait = x\n");

    for (int i = 0; i < 51; i++)
        g_string_append(text, "oops\n");

    g_autofree char *few = mistakes_in("[rule r]\nwait = x\noops");
    g_autofree char *many = mistakes_in(text->str);
    g_assert_true(g_pattern_match_simple("weir.conf:1:*\nweir.conf:2:*\nweir.conf:3:*", few));
    g_assert_true(g_str_has_suffix(many, "\nand 3 more"));
}

static void test_warnings(void)
{
    static const char *const cases[][2] = {
        {"quota = 500 per day",
         "1:9: the quota of 500 per 1d is out of reach, as an interval of 5m allows only 288"},
        {"fresh = 1-5|0930-1600|60", "1:9: fresh asks for a call every 1m, but the interval is 5m"},
        {"poll-while = status 202", "1:14: poll-every asks for a call every 10s"},
        {"quota = 10 per day\nfresh = 1h", "2:9: one URL kept this fresh can use up the quota"},
        {"poll-until = status 200", "1:1: \"poll-until\" does nothing without \"poll-while\""},
        {"fresh = 1h\nholidays = 2027-01-01", "2:1: \"holidays\" does nothing without"},
        {"[rule a]\nmatch = /v1/*\n[rule b]\nmatch = a.test/v1/q*?s=*",
         "4:9: [rule b] never matches, as [rule a] on line 1 takes all its URLs"},
        {API "[rule r]\napi = a\nmatch = b.test/*", "5:9: [rule r] never matches, as it names no"},
        {"[rule r]\nmatch = v1/*", "2:9: [rule r] starts with a host that has no dot"},
        {API "header = X-Key: $KEY", "3:10: $KEY is plain text; write ${KEY}"},
        {"listen = 0.0.0.0\ntoken = short", "2:9: a token this short can be guessed"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Config) config = config_try(cases[i][0], environment, NULL, NULL);

        g_assert_cmpuint(config->warnings->len, ==, 1);
        assert_one_line(config->warnings->pdata[0], cases[i][1]);
    }
}

static void test_sound_config_has_no_warning(void)
{
    g_autoptr(Config) config =
        config_from("holidays = 2027-01-01\n" API "quota = 288 per day\n"
                    "[rule a]\napi = a\nmatch = /v1/q?s=*\nfresh = 1-5|0400|1\n"
                    "[rule b]\napi = a\nmatch = /v1/q\ninterval = 1d per url\nquota = 20 per day\n"
                    "[rule c]\nmatch = /v1/q\ncounted = no\nfresh = 1s\n");

    g_assert_cmpuint(config->warnings->len, ==, 0);
}

static void assert_nothing_shown(const char *text)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Config) config = config_try(text, environment, NULL, &error);
    g_autoptr(GString) shown = g_string_new(config ? NULL : error->message);

    if (config) {
        g_autofree char *whole = summary_of_config(config);
        g_autofree char *route = summary_of_route(config, route_of(config, "https://a.test/"));

        g_string_printf(shown, "%s%s", whole, route);
        for (unsigned i = 0; i < config->warnings->len; i++)
            g_string_append(shown, config->warnings->pdata[i]);
    }
    if (strcasestr(shown->str, SECRET))
        g_test_fail_printf("%s\nshows\n%s", text, shown->str);
}

static void test_variables_are_never_shown(void)
{
    static const char *const sections[] = {"", API, API "[rule r]\napi = a\nmatch = *\n",
                                           "[rule r]\n"};
    static const char *const values[] = {
        "${KEY}",  "a: ${KEY}", "a=${KEY}", "https://a.test/${KEY}", "body contains ${KEY}",
        "1|${KEY}"};

    for (const Setting *setting = setting_table; setting->name; setting++) {
        for (size_t i = 0; i < G_N_ELEMENTS(sections) * G_N_ELEMENTS(values); i++) {
            g_autofree char *text = g_strconcat(sections[i / G_N_ELEMENTS(values)], setting->name,
                                                " = ", values[i % G_N_ELEMENTS(values)], NULL);

            assert_nothing_shown(text);
        }
    }
}

static void test_typed_keys_are_never_shown(void)
{
    static const char *const texts[] = {
        "token = " SECRET,
        "token = " SECRET "/",
        "tokn = " SECRET,
        SECRET "==",
        "Authorization: Bearer " SECRET "=",
        "secret = " SECRET,
        "database = postgres://me:" SECRET "@db/weir",
        "database = mysql://me:" SECRET "@db/weir",
        "upstream-proxy = http://me:" SECRET "@proxy",
        "watch = https://a.test/?apikey=" SECRET,
        "[api a]\nurl = https://me:" SECRET "@a.test",
        "[api a]\nurl = https://a.test/key/" SECRET,
        API "header = X-Key: " SECRET,
        API "header = " SECRET,
        API "header X-Key " SECRET " = 1",
        API "query = k=" SECRET,
        API "secret = pin\n[rule r]\nmatch = /?pin=" SECRET "\napi = a",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        assert_nothing_shown(texts[i]);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/messages/mistakes", test_mistakes);
    g_test_add_func("/messages/all-in-order", test_every_mistake_is_reported_in_order);
    g_test_add_func("/messages/warnings", test_warnings);
    g_test_add_func("/messages/no-warning", test_sound_config_has_no_warning);
    g_test_add_func("/messages/variables-hidden", test_variables_are_never_shown);
    g_test_add_func("/messages/typed-keys-hidden", test_typed_keys_are_never_shown);
    return g_test_run();
}
