#include "net/address.h"

#include <arpa/inet.h>
#include <glib.h>
#include <string.h>

enum { IPV4_OFFSET = 12 };

static struct in6_addr mapped(const void *ipv4)
{
    struct in6_addr ip = {.s6_addr = {[10] = 0xff, [11] = 0xff}};

    memcpy(ip.s6_addr + IPV4_OFFSET, ipv4, sizeof(struct in_addr));
    return ip;
}

bool address_parse(const char *host, uint16_t port, Address *address)
{
    struct in_addr ipv4;

    address->port = port;
    if (inet_pton(AF_INET, host, &ipv4) != 1)
        return inet_pton(AF_INET6, host, &address->ip) == 1;
    address->ip = mapped(&ipv4);
    return true;
}

Address address_of_socket(const struct sockaddr *socket_address)
{
    if (socket_address->sa_family == AF_INET) {
        const struct sockaddr_in *ipv4 = (const struct sockaddr_in *)socket_address;
        return (Address){mapped(&ipv4->sin_addr), ntohs(ipv4->sin_port)};
    }
    const struct sockaddr_in6 *ipv6 = (const struct sockaddr_in6 *)socket_address;
    return (Address){ipv6->sin6_addr, ntohs(ipv6->sin6_port)};
}

static uint32_t ipv4_at(const Address *address, size_t offset)
{
    uint32_t ipv4;

    memcpy(&ipv4, address->ip.s6_addr + offset, sizeof ipv4);
    return ntohl(ipv4);
}

static bool is_unspecified(const Address *address)
{
    return IN6_IS_ADDR_UNSPECIFIED(&address->ip) ||
           (IN6_IS_ADDR_V4MAPPED(&address->ip) && ipv4_at(address, IPV4_OFFSET) == 0);
}

bool address_is_loopback(const Address *address)
{
    return IN6_IS_ADDR_LOOPBACK(&address->ip) ||
           (IN6_IS_ADDR_V4MAPPED(&address->ip) && address->ip.s6_addr[IPV4_OFFSET] == 127);
}

static bool ipv4_is_public(uint32_t ipv4)
{
    static const struct {
        uint32_t network;
        int bits;
    } inner[] = {
        {0x00000000, 8},  /* this network */
        {0x0a000000, 8},  /* private */
        {0x64400000, 10}, /* carrier-grade NAT */
        {0x7f000000, 8},  /* loopback */
        {0xa9fe0000, 16}, /* link-local */
        {0xac100000, 12}, /* private */
        {0xc0000000, 24}, /* protocol assignments */
        {0xc0a80000, 16}, /* private */
        {0xc6120000, 15}, /* benchmarking */
        {0xe0000000, 3},  /* multicast, reserved and broadcast */
    };

    for (size_t i = 0; i < G_N_ELEMENTS(inner); i++)
        if ((ipv4 ^ inner[i].network) >> (32 - inner[i].bits) == 0)
            return false;
    return true;
}

bool address_is_public(const Address *address)
{
    static const uint8_t nat64[IPV4_OFFSET] = {0x00, 0x64, 0xff, 0x9b};
    const uint8_t *bytes = address->ip.s6_addr;

    if (IN6_IS_ADDR_V4MAPPED(&address->ip) || memcmp(bytes, nat64, sizeof nat64) == 0)
        return ipv4_is_public(ipv4_at(address, IPV4_OFFSET));
    if (bytes[0] == 0x20 && bytes[1] == 0x02) /* 6to4 */
        return ipv4_is_public(ipv4_at(address, 2));
    return (bytes[0] & 0xe0) == 0x20; /* global unicast is 2000::/3 */
}

bool address_host_is_local_name(const char *host)
{
    return strcmp(host, "localhost") == 0 || g_str_has_suffix(host, ".localhost");
}

bool address_host_is_inner(const char *host)
{
    Address address;

    return address_host_is_local_name(host) ||
           (address_parse(host, 0, &address) && !address_is_public(&address));
}

bool address_reaches(const Address *address, const Address *listener)
{
    if (address->port != listener->port)
        return false;
    if (is_unspecified(listener))
        return address_is_loopback(address) || is_unspecified(address);
    if (is_unspecified(address))
        return address_is_loopback(listener);
    return IN6_ARE_ADDR_EQUAL(&address->ip, &listener->ip);
}
