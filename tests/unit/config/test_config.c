#include "configs.h"

#include "config/draft.h"
#include "policy/condition.h"
#include "policy/schedule.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char stocks[] = "interval = 5m\n"
                             "[api stocks]\n"
                             "url = https://api.example.com\n"
                             "interval = 1s\n"
                             "quota = 250 per day at 00:00 UTC\n"
                             "zone = America/New_York\n"
                             "header = X-Api-Key: abc\n"
                             "[rule quotes]\n"
                             "api = stocks\n"
                             "match = /v1/quote?symbol=*\n"
                             "fresh = 1-5|0400-1600|60\n"
                             "stale = 10m\n";

static void assert_span(Span span, Span expected)
{
    g_assert_cmpint(span.us, ==, expected.us);
}

static void test_defaults(void)
{
    g_autoptr(Config) config = config_from("");
    const Route *route = route_of(config, "http://any.test/");
    const Listen *listen = config->listen->pdata[0];

    g_assert_cmpstr(listen->host, ==, "127.0.0.1");
    g_assert_cmpuint(listen->port, ==, 9347);
    g_assert_cmpstr(config->state, ==, "/home/test/state");
    g_assert_cmpint(config->memory, ==, 64 << 20);
    g_assert_false(config->log_hits || config->clock_trusted || config->token);
    g_assert_null(route->api->name);
    assert_span(route->api->limits.interval, span_minutes(5));
    g_assert_cmpuint(route->api->limits.concurrency, ==, 8);
    assert_span(route->settings.wait, span_seconds(30));
    g_assert_true(route->settings.counted && route->settings.metered);
    g_assert_cmpint(route->settings.fresh, ==, FRESH_UNSET);
    g_assert_cmpuint(route->settings.ignored_headers->len + route->settings.halt->len, ==, 0);
    g_assert_cmpuint(config->warnings->len, ==, 0);
}

static void test_rule_inherits_from_its_api(void)
{
    g_autoptr(Config) config = config_from(stocks);
    const Route *route = route_of(config, "https://api.example.com/v1/quote?symbol=A");
    const Quota *quota = route->api->limits.quotas->pdata[0];
    const Addition *header = route->settings.headers->pdata[0];

    g_assert_cmpuint(route->rule->line, ==, 8);
    assert_span(route->settings.interval, span_seconds(1));
    assert_span(route->settings.stale, span_minutes(10));
    assert_span(route->rule->limits.interval, SPAN_ZERO);
    g_assert_cmpuint(route->rule->limits.quotas->len + route->rule->limits.concurrency, ==, 0);
    g_assert_cmpint(quota->kind, ==, QUOTA_DAILY);
    g_assert_cmpstr(header->value, ==, "abc");
    g_assert_cmpstr(g_time_zone_get_identifier(route->settings.schedule->zone), ==,
                    "America/New_York");
}

static void test_rule_without_api_inherits_from_each_host(void)
{
    g_autoptr(Config) config = config_from("[api a]\nurl = http://a.test\nwait = 1s\n"
                                           "[rule all]\nmatch = /x\nstale = 1h\n");
    const Route *own = route_of(config, "http://a.test/x");
    const Route *other = route_of(config, "http://b.test/x");

    g_assert_true(own->rule && own->rule == other->rule && own->serial != other->serial);
    assert_span(own->settings.wait, span_seconds(1));
    assert_span(other->settings.wait, span_seconds(30));
}

static void test_lists_are_replaced_or_cleared(void)
{
    g_autoptr(Config) config =
        config_from("quota = 5 per minute\nquota = 5,000/day\nfresh = 1h\n"
                    "[api a]\nurl = http://a.test\nquota = 7 per 10s\nfresh = none\n"
                    "[api b]\nurl = http://b.test\nquota = none\ninterval = 0\n");
    const GPtrArray *top = route_of(config, "http://c.test/")->api->limits.quotas;
    const Route *a = route_of(config, "http://a.test/");

    g_assert_cmpuint(top->len, ==, 2);
    g_assert_cmpstr(((Quota *)top->pdata[1])->text, ==, "5000 per 1d");
    g_assert_cmpuint(a->api->limits.quotas->len, ==, 1);
    g_assert_cmpint(a->settings.fresh, ==, FRESH_UNSET);
    g_assert_false(route_of(config, "http://b.test/")->settings.metered);
}

static void test_rule_limits_stack(void)
{
    g_autoptr(Config) config = config_from("[rule login]\nmatch = /login\ncounted = no\n"
                                           "[rule slow]\nmatch = /slow\ninterval = 2h per url\n"
                                           "[rule quick]\nmatch = /quick\ninterval = 1s\n");

    g_assert_false(route_of(config, "http://a.test/login")->settings.metered);
    g_assert_true(route_of(config, "http://a.test/slow")->rule->limits.per_url);
    assert_span(route_of(config, "http://a.test/slow")->settings.interval, span_hours(2));
    assert_span(route_of(config, "http://a.test/quick")->settings.interval, span_minutes(5));
}

static void test_store_if_keeps_the_default_status(void)
{
    g_autoptr(Config) config = config_from("store-if = not json /error\nstore-if = status 404\n");
    const GPtrArray *store_if = route_of(config, "http://a.test/")->settings.store_if;
    Fields fields = {0};

    g_assert_true(conditions_hold(store_if, &(Evidence){203, &fields, text_of("{}")}));
    g_assert_true(conditions_hold(store_if, &(Evidence){404, &fields, text_of("")}));
    g_assert_false(conditions_hold(store_if, &(Evidence){500, &fields, text_of("{}")}));
    g_assert_false(conditions_hold(store_if, &(Evidence){200, &fields, text_of("{\"error\":1}")}));
}

static void test_spellings_mean_the_same(void)
{
    static const char *const typed[] = {
        "\ufeffINTERVAL\t=\t5 min\r\n"
        "; caf\xe9 in Latin-1, caf\u00e9 in UTF-8\r\n"
        "  [ API Stocks ]  # the API\r\n"
        "Url = \"HTTPS://API.Example.com.:443/\"\r\n"
        "interval='1 second'   # one\r\n"
        "quota = 250 Per Day At 0:00 utc\r\n"
        "zone\u00a0= america/new_york\r\n"
        "header = x-api-key:'abc'\r\n"
        "[rule \"quotes\"]\r\n"
        "stale = 600s\r\n"
        "api = STOCKS\r\n"
        "match = /v1/quote?symbol=*\r\n"
        "fresh = Mon-Fri | 4:00 \u2013 16:00 | 1m",
        "Max_Object = 256 MB\r[api stocks]\rurl=https://api.example.com\rinterval=1000ms\r"
        "quota=250/day at 0000 UTC\rzone=America/New_York\rheader=\"X-Api-Key: abc\"\r\r"
        "[rule quotes]\rapi=stocks\rmatch=/v1/quote?symbol=*\r"
        "fresh=monday,tue,3,4-5|04:00-16:00|60\rstale=10 minutes\r",
    };
    g_autoptr(Config) clean = config_from(stocks);
    g_autofree char *changed_text = g_strconcat(stocks, "wait = 31s", NULL);
    g_autoptr(Config) changed = config_from(changed_text);

    for (size_t i = 0; i < G_N_ELEMENTS(typed); i++) {
        g_autoptr(Config) config = config_from(typed[i]);

        g_assert_cmpstr(config->fingerprint, ==, clean->fingerprint);
    }
    g_assert_cmpstr(changed->fingerprint, !=, clean->fingerprint);
}

static void test_quotes_and_variables(void)
{
    g_autoptr(Config) config = config_try("state = caf\u00e9/../\u00e9tat # where\n"
                                          "upstream-ca = ~/roots.pem\n"
                                          "[api a]\nurl = http://a.test\n"
                                          "header = A: x#y \"p # q\" # note\n"
                                          "header = \"B: \\\"${KEY}\\\" # $${KEY}\"\n"
                                          "query = key=${KEY}%2F\n",
                                          WORDS("KEY=k+1 2\r", "HOME=/root"), NULL, NULL);
    const Settings *settings = &route_of(config, "http://a.test/")->settings;

    g_assert_cmpstr(config->state, ==, "/home/test/\u00e9tat");
    g_assert_cmpstr(config->upstream_ca, ==, "/root/roots.pem");
    g_assert_cmpstr(((Addition *)settings->headers->pdata[0])->value, ==, "x#y \"p # q\"");
    g_assert_cmpstr(((Addition *)settings->headers->pdata[1])->value, ==, "\"k+1 2\" # ${KEY}");
    g_assert_cmpstr(((Addition *)settings->queries->pdata[0])->value, ==, "k%2B1%202%2F");
}

static void test_options_override_the_top(void)
{
    g_autoptr(Config) config = config_try(
        "listen = 1\ninterval = 1h\n[api a]\nurl = http://a.test\n", NULL,
        WORDS("interval=1m", "interval = 2s", "listen=[::1]:0", "listen=localhost"), NULL);

    assert_span(route_of(config, "http://a.test/")->api->limits.interval, span_seconds(2));
    g_assert_cmpuint(config->listen->len, ==, 2);
    g_assert_cmpstr(((Listen *)config->listen->pdata[0])->host, ==, "::1");
    g_assert_cmpuint(((Listen *)config->listen->pdata[1])->port, ==, 9347);
}

static void test_preset_fills_in_what_is_unset(void)
{
    static const char preset[] = "maps=[api maps]\nurl = https://maps.test\ninterval = 1s\n"
                                 "wait = 2s\nheader = User-Agent: ${CONTACT}\n"
                                 "[rule search]\napi = maps\nmatch = /s*\nfresh = 1d\n";
    g_autoptr(GError) error = NULL;
    g_autoptr(Config) config =
        config_try("interval = 0\n[api m]\npreset = Maps\nwait = 9s\nheader = user-agent: me\n"
                   "[rule mine]\napi = m\nmatch = /secret\n",
                   WORDS(preset), NULL, NULL);
    const Route *route = route_of(config, "https://maps.test/search");

    g_assert_cmpstr(route->rule->name, ==, "m/search");
    g_assert_cmpstr(route_of(config, "https://maps.test/secret")->rule->name, ==, "mine");
    assert_span(route->api->limits.interval, span_seconds(1));
    assert_span(route->settings.wait, span_seconds(9));
    g_assert_cmpuint(route->settings.headers->len, ==, 1);

    g_assert_null(
        config_try("[api m]\npreset = maps\nheader = Other: x\n", WORDS(preset), NULL, &error));
    g_assert_cmpstr(error->message, ==,
                    "maps.conf:5:22: header: the environment variable CONTACT is not set");
}

static void test_watches_become_whole_urls(void)
{
    g_autoptr(Config) config = config_from("watch = HTTP://Top.test\n"
                                           "[api a]\nurl = https://a.test/v1/\nwatch = /x?y\n"
                                           "[rule r]\napi = a\nmatch = /*\nwatch = /z\n"
                                           "watch = https://a.test/v1/x?y\n");

    g_assert_cmpuint(config->watches->len, ==, 3);
    g_assert_cmpstr(config->watches->pdata[0], ==, "http://top.test/");
    g_assert_cmpstr(config->watches->pdata[1], ==, "https://a.test/v1/x?y");
    g_assert_cmpstr(config->watches->pdata[2], ==, "https://a.test/v1/z");
}

static void test_tunnels(void)
{
    g_autoptr(Config) config = config_from("tunnel = Bank.test., *.chat.test:8443");

    g_assert_true(config_tunnels(config, &(Origin){true, 444, "bank.test"}));
    g_assert_true(config_tunnels(config, &(Origin){true, 8443, "a.chat.test"}));
    g_assert_false(config_tunnels(config, &(Origin){true, 443, "a.chat.test"}));
    g_assert_false(config_tunnels(config, &(Origin){true, 443, "mybank.test"}));
}

static void assert_limit(GString *text, const char *more, const char *message)
{
    g_autoptr(GError) error = NULL;

    config_unref(config_from(text->str));
    g_assert_null(config_try(g_string_append(text, more)->str, NULL, NULL, &error));
    g_assert_nonnull(strstr(error->message, message));
    g_string_truncate(text, 0);
}

static void test_limits(void)
{
    g_autoptr(GString) text = g_string_new(NULL);

    while (text->len < CONFIG_MAX_SIZE)
        g_string_append(text, "# sixteen bytes\n");
    assert_limit(text, "\n", "larger than 1048576 bytes");
    while (text->len < CONFIG_MAX_LINE)
        g_string_append_c(text, '#');
    assert_limit(text, "#", "longer than 16384 bytes");
    for (int i = 0; i < CONFIG_MAX_SECTIONS; i++)
        g_string_append_printf(text, "[rule r%d]\nmatch = /%d\n", i, i);
    assert_limit(text, "[rule more]\nmatch = /\n", "at most 1000 sections");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/config/defaults", test_defaults);
    g_test_add_func("/config/rule-inherits", test_rule_inherits_from_its_api);
    g_test_add_func("/config/rule-without-api", test_rule_without_api_inherits_from_each_host);
    g_test_add_func("/config/lists", test_lists_are_replaced_or_cleared);
    g_test_add_func("/config/rule-limits", test_rule_limits_stack);
    g_test_add_func("/config/store-if", test_store_if_keeps_the_default_status);
    g_test_add_func("/config/spellings", test_spellings_mean_the_same);
    g_test_add_func("/config/quotes-and-variables", test_quotes_and_variables);
    g_test_add_func("/config/options", test_options_override_the_top);
    g_test_add_func("/config/preset", test_preset_fills_in_what_is_unset);
    g_test_add_func("/config/watches", test_watches_become_whole_urls);
    g_test_add_func("/config/tunnels", test_tunnels);
    g_test_add_func("/config/limits", test_limits);
    return g_test_run();
}
