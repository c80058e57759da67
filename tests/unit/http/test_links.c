#include "http/links.h"
#include "messages.h"

static char *through_proxy(const char *url, void *prefix)
{
    return strstr(url, "elsewhere") ? NULL : g_strconcat(prefix, url, NULL);
}

static void assert_rewritten(const char *lines, const char *expected)
{
    g_auto(Fields) fields = fields_from(lines);
    char prefix[] = "/";
    Url base;

    g_assert_true(url_parse("https://a.test/v1/list?page=1", &base, NULL));
    g_assert_true(links_present(&fields));
    links_rewrite(&fields, &base, through_proxy, prefix);
    assert_fields(&fields, expected);
}

static void test_locations(void)
{
    assert_rewritten("Location: ../b#c\nX: /y\nContent-Location: //b.test",
                     "Location: /https://a.test/b#c\nX: /y\nContent-Location: /https://b.test/");
    assert_rewritten("Location: app://done", "Location: app://done");
    assert_rewritten("Location: //elsewhere", "Location: //elsewhere");
}

static void test_link_lists(void)
{
    assert_rewritten("Link: <?ids=1,2>; title=\"\\\"<no>\", </z>; rel=last",
                     "Link: </https://a.test/v1/list?ids=1,2>; title=\"\\\"<no>\", "
                     "</https://a.test/z>; rel=last");
}

static void test_absence(void)
{
    g_auto(Fields) fields = fields_from("Referer: /x");

    g_assert_false(links_present(&fields));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/links/locations", test_locations);
    g_test_add_func("/links/link-lists", test_link_lists);
    g_test_add_func("/links/absence", test_absence);
    return g_test_run();
}
