/* IP addresses, and what kind of place each names. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

typedef struct {
    struct in6_addr ip; /* IPv4 is held mapped, so that each address has one form */
    uint16_t port;
} Address;

/* False unless `host` is numeric. */
bool address_parse(const char *host, uint16_t port, Address *address);
Address address_of_socket(const struct sockaddr *socket_address);

bool address_is_loopback(const Address *address);

/* False for loopback, link-local, private and other addresses that are not on the internet. */
bool address_is_public(const Address *address);

/* localhost and the names under it (RFC 6761). */
bool address_host_is_local_name(const char *host);

/* Whether a host can be seen not to be public without looking it up. */
bool address_host_is_inner(const char *host);

/* Whether connecting to `address` would plainly arrive at a socket bound to `listener`. */
bool address_reaches(const Address *address, const Address *listener);
