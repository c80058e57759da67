#include "rig.h"

static int64_t purge_url(Rig *rig, const char *text)
{
    Url url;

    g_assert_true(url_parse(text, &url, NULL));
    return purge(rig, (Purge){.url = &url});
}

static void test_url_takes_its_variants_and_posts(void)
{
    g_autoptr(Rig) rig = rig_new("methods = GET POST\nfresh = 1h");
    g_autoptr(Caller) poster = rig_caller(rig, "https://a.test/x?a=1&key=one1", "", "query");
    g_autoptr(Spool) body = body_of("posted", 9, true);

    rig_put(rig, poster, "", body, true);
    store(rig, "https://a.test/x?a=1&key=one1", "plain");
    store_sized(rig, "https://a.test/x?a=1&key=one1", "X-Colour: red", "", "red", LARGE);
    store(rig, "https://a.test/x?a=1&key=two2", "another's");

    g_assert_cmpint(purge_url(rig, "https://A.test/x?key=one1&a=1"), ==, 3);
    g_assert_null(rig_load(rig, poster).entry);
    rig_restart(rig);
    g_assert_null(load(rig, "https://a.test/x?a=1&key=one1"));
    g_assert_cmpstr(load(rig, "https://a.test/x?a=1&key=two2"), ==, "another's");
    g_assert_cmpint(folder_size(rig->state), <, LARGE);
}

static void test_globs(void)
{
    static const char *const urls[] = {"https://a.test/v1/quote?symbol=A%20B&apikey=sesame",
                                       "http://a.test/v1/profile", "https://b.test/v1/quote",
                                       "https://b.test/bot0123456789abcdefXY/me"};
    static const struct {
        const char *glob, *gone;
    } cases[] = {
        {"*", "xxxx"},
        {"https://a.test/*", "x---"},
        {"A.test/*", "xx--"},
        {"/v1/quote*", "x-x-"},
        {"/v1/quote", "--x-"},
        {"*profile", "-x--"},
        {"*symbol=A%20B*", "x---"},
        {"a.test/v1/quote?symbol=*&apikey=sesame", "x---"},
        {"*?*&apikey=ses*", "x---"},
        {"b.test/bot0123456789abcdefXY/*", "---x"},
        {"/quote*", "----"},
    };
    g_autoptr(Rig) rig = rig_new(CHEAP);

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        char gone[] = "----";
        int64_t missing = 0;

        for (size_t u = 0; u < G_N_ELEMENTS(urls); u++)
            store(rig, urls[u], "one");
        int64_t count = purge(rig, (Purge){.glob = cases[i].glob});
        for (size_t u = 0; u < G_N_ELEMENTS(urls); u++) {
            gone[u] = load(rig, urls[u]) ? '-' : 'x';
            missing += gone[u] == 'x';
        }
        g_test_message("%s", cases[i].glob);
        g_assert_cmpstr(gone, ==, cases[i].gone);
        g_assert_cmpint(count, ==, missing);
    }
}

static void test_api_takes_the_ports_it_claims(void)
{
    g_autoptr(Rig) rig = rig_new(CHEAP);

    store(rig, "https://a.test/x", "default port");
    store(rig, "http://a.test:81/x", "unclaimed port");
    store(rig, "https://a.test:8443/x", "claimed port");
    store(rig, "https://aa.test/x", "other host");
    rig_configure(rig, CHEAP "[api a]\nurl = https://a.test\n[api b]\nurl = https://a.test:8443\n");

    const Rulebook *rulebook = rig->config->rulebook;
    g_assert_cmpint(purge(rig, (Purge){.api = rulebook_api_named(rulebook, text_of("a"))}), ==, 2);
    g_assert_nonnull(load(rig, "https://a.test:8443/x"));
    g_assert_cmpint(purge(rig, (Purge){.api = rulebook_api_named(rulebook, text_of("b"))}), ==, 1);
    g_assert_nonnull(load(rig, "https://aa.test/x"));
}

static void test_long_purge_spares_what_comes_later(void)
{
    g_autoptr(Rig) rig = rig_bounded(CHEAP, 200 * KIB, 64 * MIB);
    g_autoptr(Caller) caller = rig_caller(rig, "https://a.test/later", "", NULL);
    g_autoptr(Spool) body = body_of("later", 9, true);

    fill(rig, "a.test", 1100, FRESH, 100);
    cache_purge(rig->cache, &(Purge){.glob = "a.test/*"}, rig_on_purged, rig);
    rig_put(rig, caller, FRESH, body, false);
    loop_run(rig->loop);
    g_assert_cmpint(rig->purged, ==, 1100);
    g_assert_cmpint(count_kept(rig, "a.test", 1100), ==, 0);
    g_assert_cmpstr(load(rig, "https://a.test/later"), ==, "later");
}

static void test_everything_gives_the_disk_back(void)
{
    g_autoptr(Rig) rig = rig_new(CHEAP);

    fill(rig, "a.test", 20, FRESH, 64 * KIB);
    store_sized(rig, "https://b.test/", "", FRESH, "large", LARGE);
    rig_restart(rig);
    g_assert_cmpint(count_kept(rig, "a.test", 10), ==, 10);
    g_assert_cmpint(purge(rig, (Purge){0}), ==, 21);
    g_assert_cmpint(count_kept(rig, "a.test", 20), ==, 0);
    g_assert_cmpint(folder_size(rig->state), <, 100 * KIB);
}

static void test_copies_only_in_memory_count_too(void)
{
    g_autoptr(Rig) rig = rig_bounded(CHEAP, MIB, 0);

    fill(rig, "a.test", 3, FRESH, 100);
    g_assert_cmpint(purge(rig, (Purge){.glob = "/1"}), ==, 1);
    g_assert_cmpint(count_kept(rig, "a.test", 3), ==, 2);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/purge/url-takes-its-variants-and-posts",
                    test_url_takes_its_variants_and_posts);
    g_test_add_func("/purge/globs", test_globs);
    g_test_add_func("/purge/api-takes-the-ports-it-claims", test_api_takes_the_ports_it_claims);
    g_test_add_func("/purge/long-purge-spares-what-comes-later",
                    test_long_purge_spares_what_comes_later);
    g_test_add_func("/purge/everything-gives-the-disk-back", test_everything_gives_the_disk_back);
    g_test_add_func("/purge/copies-only-in-memory-count-too", test_copies_only_in_memory_count_too);
    return g_test_run();
}
