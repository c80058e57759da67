#include "net/address.h"

#include <glib.h>

static Address at(const char *host, uint16_t port)
{
    Address address;

    g_assert_true(address_parse(host, port, &address));
    return address;
}

static void assert_public(const char *const *hosts, bool expected)
{
    for (; *hosts; hosts++) {
        Address address = at(*hosts, 80);
        if (address_is_public(&address) != expected)
            g_test_fail_printf("%s is misjudged", *hosts);
    }
}

static void test_inner_addresses_are_not_public(void)
{
    static const char *const hosts[] = {"0.0.0.0",
                                        "127.0.0.1",
                                        "127.255.255.255",
                                        "10.0.0.1",
                                        "172.16.0.0",
                                        "172.31.255.255",
                                        "192.168.1.1",
                                        "169.254.0.1",
                                        "100.64.0.1",
                                        "198.19.0.1",
                                        "224.0.0.1",
                                        "255.255.255.255",
                                        "::",
                                        "::1",
                                        "fe80::1",
                                        "fc00::1",
                                        "fd12::1",
                                        "ff02::1",
                                        "::ffff:10.0.0.1",
                                        "::10.0.0.1",
                                        "64:ff9b::10.0.0.1",
                                        "2002:7f00:1::",
                                        NULL};

    assert_public(hosts, false);
}

static void test_their_neighbours_are(void)
{
    static const char *const hosts[] = {"9.255.255.255",
                                        "11.0.0.0",
                                        "172.15.255.255",
                                        "172.32.0.0",
                                        "169.253.255.255",
                                        "100.128.0.0",
                                        "203.0.113.7",
                                        "2001:db8::1",
                                        "::ffff:203.0.113.7",
                                        "64:ff9b::203.0.113.7",
                                        NULL};

    assert_public(hosts, true);
}

static void test_hosts_are_judged_without_a_look_up(void)
{
    g_assert_true(address_host_is_inner("localhost"));
    g_assert_true(address_host_is_inner("api.localhost"));
    g_assert_true(address_host_is_inner("10.0.0.1"));
    g_assert_false(address_host_is_inner("localhost.example.com"));
    g_assert_false(address_host_is_inner("203.0.113.7"));
}

static bool reaches(const char *host, uint16_t port, const char *listening)
{
    Address address = at(host, port), listener = at(listening, 9347);

    return address_reaches(&address, &listener);
}

static void test_a_listener_is_reached_by_its_aliases(void)
{
    g_assert_true(reaches("127.0.0.1", 9347, "127.0.0.1"));
    g_assert_true(reaches("::ffff:127.0.0.1", 9347, "127.0.0.1"));
    g_assert_true(reaches("0.0.0.0", 9347, "127.0.0.1"));
    g_assert_true(reaches("127.0.0.2", 9347, "0.0.0.0"));
    g_assert_false(reaches("127.0.0.2", 9347, "127.0.0.1"));
    g_assert_false(reaches("127.0.0.1", 9348, "127.0.0.1"));
    g_assert_false(reaches("203.0.113.7", 9347, "0.0.0.0"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/address/inner", test_inner_addresses_are_not_public);
    g_test_add_func("/address/public", test_their_neighbours_are);
    g_test_add_func("/address/hosts", test_hosts_are_judged_without_a_look_up);
    g_test_add_func("/address/listener", test_a_listener_is_reached_by_its_aliases);
    return g_test_run();
}
