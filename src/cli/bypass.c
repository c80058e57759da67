#include "cli/bypass.h"

#include <arpa/inet.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static bool network_holds(const char *network, unsigned long bits, const char *host)
{
    int family = strchr(network, ':') ? AF_INET6 : AF_INET;
    uint8_t first[sizeof(struct in6_addr)] = {0}, address[sizeof(first)] = {0};

    if (inet_pton(family, network, first) != 1 || inet_pton(family, host, address) != 1)
        return false;
    for (unsigned bit = 0; bit < MIN(bits, 8 * sizeof(first)); bit++)
        if ((first[bit / 8] ^ address[bit / 8]) & 0x80 >> bit % 8)
            return false;
    return true;
}

/* Cuts "http://.example.com.:80" down to "example.com", and "[::1]:80" to "::1". */
static char *trim_to_host(char *entry)
{
    char *scheme_end = strstr(entry, "://");
    char *host = scheme_end ? scheme_end + strlen("://") : entry;

    host += strspn(host, "*.[");
    if (strchr(host, ':') == strrchr(host, ':'))
        host[strcspn(host, ":")] = '\0';
    host[strcspn(host, "]/")] = '\0';
    if (g_str_has_suffix(host, "."))
        host[strlen(host) - 1] = '\0';
    return host;
}

static bool covers_any(const char *entry, const GPtrArray *hosts)
{
    g_autofree char *lower = g_ascii_strdown(entry, -1);
    const char *slash = strrchr(lower, '/');
    unsigned long bits = slash && g_ascii_isdigit(slash[1]) ? strtoul(slash + 1, NULL, 10) : 128;
    const char *pattern = trim_to_host(lower);

    for (unsigned i = 0; i < hosts->len; i++)
        if (g_str_has_suffix(hosts->pdata[i], pattern) ||
            g_pattern_match_simple(pattern, hosts->pdata[i]) ||
            g_pattern_match_simple(hosts->pdata[i], pattern) ||
            network_holds(pattern, bits, hosts->pdata[i]))
            return true;
    return pattern[0] == '\0';
}

char *bypass_filter(const char *list, const GPtrArray *hosts, GPtrArray *dropped)
{
    g_auto(GStrv) entries = g_strsplit_set(list, ", \t\r\n", -1);
    GString *kept = g_string_new("");

    for (char **entry = entries; *entry; entry++) {
        if (!**entry)
            continue;
        if (!covers_any(*entry, hosts))
            g_string_append_printf(kept, "%s%s", kept->len > 0 ? "," : "", *entry);
        else if (!g_ptr_array_find_with_equal_func(dropped, *entry, g_str_equal, NULL))
            g_ptr_array_add(dropped, g_strdup(*entry));
    }
    return g_string_free(kept, false);
}
