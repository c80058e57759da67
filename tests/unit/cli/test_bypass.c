#include "cli/bypass.h"

#include <stdbool.h>

static bool is_dropped(const char *entry, const char *host)
{
    g_autoptr(GPtrArray) hosts = g_ptr_array_new();
    g_autoptr(GPtrArray) dropped = g_ptr_array_new_with_free_func(g_free);

    if (host)
        g_ptr_array_add(hosts, (char *)host);

    g_autofree char *kept = bypass_filter(entry, hosts, dropped);
    g_assert_cmpstr(kept, ==, dropped->len > 0 ? "" : entry);
    return dropped->len > 0;
}

static void test_every_spelling_of_a_name_is_dropped(void)
{
    const char *const entries[] = {
        "*",
        ".",
        "api.example.com",
        "API.Example.COM.",
        "example.com",
        ".example.com",
        "*.example.com",
        "ample.com",
        "api.example.com:8443",
        "https://api.example.com/",
        "api.*",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(entries); i++)
        g_assert_true(is_dropped(entries[i], "api.example.com"));
    g_assert_true(is_dropped("example.com", "*.example.com"));
    g_assert_true(is_dropped("api.example.com", "*.example.com"));
    g_assert_false(is_dropped("example.org", "*.example.com"));
}

static void test_networks_are_judged_by_their_prefix(void)
{
    g_assert_true(is_dropped("10.0.0.0/8", "10.200.3.4"));
    g_assert_true(is_dropped("10.128.0.0/9", "10.200.3.4"));
    g_assert_false(is_dropped("10.0.0.0/9", "10.200.3.4"));
    g_assert_true(is_dropped("0.0.0.0/0", "10.200.3.4"));
    g_assert_true(is_dropped("fd00::/8", "fd12::1"));
    g_assert_false(is_dropped("fd00::/16", "fd12::1"));
    g_assert_true(is_dropped("[::1]:80", "::1"));
    g_assert_true(is_dropped("0:0:0:0:0:0:0:1", "::1"));
    g_assert_false(is_dropped("10.0.0.0/8", "example.com"));
    g_assert_false(is_dropped("10.0.0.0/99999999999999999999999", "10.0.0.1"));
}

static void test_other_hosts_still_go_direct(void)
{
    g_autoptr(GPtrArray) hosts = g_ptr_array_new();
    g_autoptr(GPtrArray) dropped = g_ptr_array_new_with_free_func(g_free);

    g_ptr_array_add(hosts, (char *)"api.example.com");

    g_autofree char *kept =
        bypass_filter("localhost, example.com,,www.example.com ::1,example.com", hosts, dropped);
    g_assert_cmpstr(kept, ==, "localhost,www.example.com,::1");
    g_assert_cmpuint(dropped->len, ==, 1);
}

static void test_a_star_goes_even_with_no_api(void)
{
    g_assert_true(is_dropped("*", NULL));
    g_assert_false(is_dropped("localhost", NULL));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/bypass/names", test_every_spelling_of_a_name_is_dropped);
    g_test_add_func("/bypass/networks", test_networks_are_judged_by_their_prefix);
    g_test_add_func("/bypass/others", test_other_hosts_still_go_direct);
    g_test_add_func("/bypass/star", test_a_star_goes_even_with_no_api);
    return g_test_run();
}
