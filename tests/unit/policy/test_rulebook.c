#include "../config/configs.h"

static const char *rule_of(const Config *config, const char *url)
{
    const Rule *rule = route_of(config, url)->rule;

    return rule ? rule->name : NULL;
}

static bool matches(const char *pattern, const char *url)
{
    g_autofree char *text = g_strconcat("[rule r]\nmatch = ", pattern, NULL);
    g_autoptr(Config) config = config_from(text);

    return rule_of(config, url) != NULL;
}

static void test_patterns(void)
{
    static const struct {
        const char *pattern, *url;
        bool matches;
    } cases[] = {
        {"/v1/*", "http://a.test/v1/x/y?z", true},
        {"/v1/*", "http://a.test/v1", false},
        {"/v1", "http://a.test/v1/x", false},
        {"/v1", "http://a.test/V1", false},
        {"/*/stats/*.json", "http://a.test/r/s/stats/a.json", true},
        {"/ab*ba", "http://a.test/aba", false},
        {"/a%2Ab", "http://a.test/axb", false},
        {"/caf\u00e9", "http://a.test/caf%c3%A9", true},
        {"*", "http://a.test/", true},
        {"A.test.", "https://a.TEST:8443/x", true},
        {"https://a.test/x", "http://a.test/x", true},
        {"a.test:8443/*", "https://a.test/x", false},
        {"*.a.test/x", "http://b.a.test/x", true},
        {"*.a.test/x", "http://ba.test/x", false},
        {"127.1/x", "http://127.0.0.1/x", true},
        {"[::1]:81/x", "http://[0::1]:81/x", true},
        {"/q?b=2&a=*", "http://a.test/q?a=1&c&b=2", true},
        {"/q?b=2&a=*", "http://a.test/q?b=2", false},
        {"/q?a", "http://a.test/q?a=1", true},
        {"/q?a=", "http://a.test/q?a=1", false},
        {"?a=x%20y", "http://a.test/q?a=0&%61=x+y", true},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        if (matches(cases[i].pattern, cases[i].url) != cases[i].matches)
            g_test_fail_printf("%s on %s", cases[i].pattern, cases[i].url);
}

static void test_spelling_cannot_dodge_a_limit(void)
{
    static const char *const paths[] = {
        "/%73earch/x",        "/./search/x",        "/a/../search/x", "//search//x",
        "/a/%2e%2E/search/x", "/search%2Fx",        "/../../search/", "/search/../other",
        "/login/../search/x", "/search/..%2Flogin",
    };
    g_autoptr(Config) config = config_from("[rule login]\nmatch = /login*\ncounted = no\n"
                                           "[rule search]\nmatch = /search/*\ninterval = 1h\n");
    g_autoptr(GString) long_url = g_string_new("http://a.test");

    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autofree char *url = g_strconcat("http://a.test", paths[i], NULL);

        g_assert_cmpstr(rule_of(config, url), ==, "search");
    }
    g_assert_true(route_of(config, "http://a.test/login/../data")->settings.counted);
    g_assert_true(route_of(config, "http://a.test/data/..%2flogin")->settings.counted);
    g_assert_false(route_of(config, "http://a.test/%6cogin")->settings.counted);

    while (long_url->len < 30000)
        g_string_append(long_url, "/a/..");
    g_assert_cmpstr(rule_of(config, g_string_append(long_url, "/search/?q")->str), ==, "search");
}

static void test_hosts_belong_to_one_api(void)
{
    g_autoptr(Config) config =
        config_from("[api side]\nurl = http://a.test:81\n"
                    "[api Main]\nurl = https://A.test.\nurl = http://b.test\n"
                    "[api only]\nurl = https://c.test:8443\n");
    const Api *api = rulebook_api_named(config->rulebook, text_of("mAIN"));

    g_assert_true(route_of(config, "http://a.test./")->api == api);
    g_assert_true(route_of(config, "http://b.test:99/")->api == api);
    g_assert_cmpstr(route_of(config, "https://a.test:81/")->api->name, ==, "side");
    g_assert_null(route_of(config, "https://c.test/")->api->name);
    g_assert_true(api_trusts(api, &(Origin){true, 443, "a.test"}));
    g_assert_false(api_trusts(api, &(Origin){false, 80, "a.test"}));
    g_assert_false(api_trusts(api, &(Origin){true, 444, "a.test"}));
}

static void test_key_in_a_pattern_stays_out_of_its_label(void)
{
    g_autoptr(Config) config = config_from("[rule a]\nmatch = /q?apikey=hunter2\n"
                                           "[rule b]\nmatch = /q?apikey=hunter3\n"
                                           "[rule c]\nmatch = /q?symbol=*\n");
    const char *label = route_of(config, "http://a.test/q?apikey=hunter2")->rule->match;

    g_assert_null(strstr(label, "hunter"));
    g_assert_cmpstr(label, !=, route_of(config, "http://a.test/q?apikey=hunter3")->rule->match);
    g_assert_cmpstr(route_of(config, "http://a.test/q?symbol=A")->rule->match, ==, "/q?symbol=*");
}

static void append_random(GString *text, GRand *random, const char *alphabet, int most)
{
    for (int i = g_rand_int_range(random, 0, most + 1); i > 0; i--)
        g_string_append_c(text, alphabet[g_rand_int_range(random, 0, (int)strlen(alphabet))]);
}

typedef struct {
    char host, path[8], value;
} Sample;

static Sample random_sample(GRand *random, bool wild, GString *text)
{
    g_autoptr(GString) path = g_string_new("/");
    Sample sample = {.host = "xy**"[g_rand_int_range(random, 0, wild ? 4 : 2)],
                     .value = "12**"[g_rand_int_range(random, 0, wild ? 4 : 2)]};

    append_random(path, random, wild ? "aab*/" : "aab/", 5);
    while (g_string_replace(path, "//", "/", 0) > 0)
        continue;
    g_strlcpy(sample.path, path->str, sizeof sample.path);
    g_string_append_printf(text, "http://%c.test%s?p=%c", sample.host, sample.path, sample.value);
    return sample;
}

static bool sample_matches(Sample pattern, Sample url)
{
    return (pattern.host == '*' || pattern.host == url.host) &&
           (pattern.value == '*' || pattern.value == url.value) &&
           g_pattern_match_simple(pattern.path, url.path);
}

static void test_index_agrees_with_a_scan(void)
{
    enum { RULES = 40 };
    g_autoptr(GRand) random = g_rand_new_with_seed(9347);

    for (int round = 0; round < 100; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        Sample patterns[RULES];

        for (int i = 0; i < RULES; i++) {
            g_string_append_printf(text, "\n[rule r%d]\nmatch = ", i);
            patterns[i] = random_sample(random, true, text);
        }

        g_autoptr(Config) config = config_from(text->str);
        for (int i = 0; i < 100; i++) {
            Sample url = random_sample(random, false, g_string_truncate(text, 0));
            const Rule *rule = route_of(config, text->str)->rule;
            unsigned first = 0;

            while (first < RULES && !sample_matches(patterns[first], url))
                first++;
            g_assert_cmpuint(rule ? rule->position : RULES, ==, first);
        }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/rulebook/patterns", test_patterns);
    g_test_add_func("/rulebook/spelling", test_spelling_cannot_dodge_a_limit);
    g_test_add_func("/rulebook/hosts", test_hosts_belong_to_one_api);
    g_test_add_func("/rulebook/label", test_key_in_a_pattern_stays_out_of_its_label);
    g_test_add_func("/rulebook/index", test_index_agrees_with_a_scan);
    return g_test_run();
}
