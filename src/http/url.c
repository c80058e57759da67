#include "http/url.h"

#include "base/error.h"
#include "http/syntax.h"

#include <arpa/inet.h>

static uint16_t default_port(bool https)
{
    return https ? 443 : 80;
}

static bool parse_ipv6(Text text, char *host, GError **error)
{
    enum { MAPPED_PREFIX = 12 };
    struct in6_addr address;

    memcpy(host, text.data, text.size);
    host[text.size] = '\0';
    if (strlen(host) != text.size || inet_pton(AF_INET6, host, &address) != 1)
        return error_set(error, ERROR_INVALID, "the URL's host is not an IPv6 address");
    if (IN6_IS_ADDR_V4MAPPED(&address))
        inet_ntop(AF_INET, address.s6_addr + MAPPED_PREFIX, host, HOST_SIZE);
    else
        inet_ntop(AF_INET6, &address, host, HOST_SIZE);
    return true;
}

/* Resolvers read 127.1 and 0x7f000001 as addresses, so each must find the same gate. */
static void normalise_ipv4(char *host)
{
    struct in_addr address;

    if (inet_pton(AF_INET, host, &address) != 1 && inet_aton(host, &address))
        inet_ntop(AF_INET, &address, host, HOST_SIZE);
}

static bool parse_name(Text text, char *host, GError **error)
{
    char previous = '.';

    if (text.size > 1 && text.data[text.size - 1] == '.')
        text.size--;
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];

        if (!g_ascii_isalnum(c) && c != '-' && c != '_' && (c != '.' || previous == '.'))
            return error_set(error, ERROR_INVALID, "the URL's host is not a valid name%s",
                             c & 0x80 ? "; write it in its xn-- form" : "");
        host[i] = previous = syntax_lower(c);
    }
    host[text.size] = '\0';
    if (previous == '.')
        return error_set(error, ERROR_INVALID, "the URL's host is not a valid name");
    if (g_ascii_isdigit(host[0]))
        normalise_ipv4(host);
    return true;
}

static bool parse_port(Text text, Origin *origin, GError **error)
{
    int64_t port = default_port(origin->https);

    if (text.size > 0 && (!syntax_parse_number(text, &port) || port < 1 || port > UINT16_MAX))
        return error_set(error, ERROR_INVALID, "the URL's port is not a number from 1 to 65535");
    origin->port = (uint16_t)port;
    return true;
}

/* Splits "[address]" or "[address]:port". */
static bool split_bracketed(Text authority, Text *host, Text *port)
{
    Text after, between;

    if (!syntax_split((Text){authority.data + 1, authority.size - 1}, ']', host, &after))
        return false;
    syntax_split(after, ':', &between, port);
    return between.size == 0;
}

bool url_parse_authority(Text authority, bool https, Origin *origin, GError **error)
{
    Text host, port;

    if (authority.size == 0)
        return error_set(error, ERROR_INVALID, "the URL has no host");
    if (memchr(authority.data, '@', authority.size))
        return error_set(error, ERROR_INVALID,
                         "the URL has a user name or password; send an Authorization header");

    bool bracketed = authority.data[0] == '[';
    if (!bracketed)
        syntax_split(authority, ':', &host, &port);
    else if (!split_bracketed(authority, &host, &port))
        return error_set(error, ERROR_INVALID, "the URL's host must be written [ADDRESS]:PORT");
    if (host.size >= HOST_SIZE)
        return error_set(error, ERROR_INVALID, "the URL's host is longer than %d characters",
                         HOST_SIZE - 1);

    origin->https = https;
    return (bracketed ? parse_ipv6 : parse_name)(host, origin->host, error) &&
           parse_port(port, origin, error);
}

static bool is_visible(char c)
{
    return (unsigned char)c > ' ' && c != 0x7f;
}

static bool parse_path_and_query(const char *text, Url *url, GError **error)
{
    size_t size = 0;

    while (is_visible(text[size]) && text[size] != '#')
        size++;
    if (text[size] != '\0' && text[size] != '#')
        return error_set(error, ERROR_INVALID,
                         "the URL has a space or a control character; percent-encode it");
    if (!syntax_split((Text){text, size}, '?', &url->path, &url->query))
        url->query = (Text){0};
    if (url->path.size == 0)
        url->path = text_of("/");
    return true;
}

bool url_parse_target(const char *target, Url *url, GError **error)
{
    if (target[0] != '/')
        return error_set(error, ERROR_INVALID, "the request's path does not start with \"/\"");
    return parse_path_and_query(target, url, error);
}

/* Returns what follows the scheme and its slashes, or NULL. */
static const char *skip_scheme(const char *text, bool *https)
{
    for (const char *letter = "http"; *letter; letter++)
        if ((*text++ | ' ') != *letter)
            return NULL;
    *https = (*text | ' ') == 's';
    text += *https;
    return text[0] == ':' && text[1] == '/' && text[2] == '/' ? text + 3 : NULL;
}

bool url_parse(const char *text, Url *url, GError **error)
{
    bool https = false;
    const char *authority = skip_scheme(text, &https);

    if (!authority)
        return error_set(error, ERROR_INVALID, "the URL must start with http:// or https://");

    size_t size = strcspn(authority, "/?#");
    return url_parse_authority((Text){authority, size}, https, &url->origin, error) &&
           parse_path_and_query(authority + size, url, error);
}

bool origin_equal(const Origin *a, const Origin *b)
{
    return a->https == b->https && a->port == b->port && strcmp(a->host, b->host) == 0;
}

char *origin_authority(const Origin *origin)
{
    GString *text = g_string_new(origin->host);

    if (strchr(origin->host, ':'))
        g_string_append_c(g_string_prepend_c(text, '['), ']');
    if (origin->port != default_port(origin->https))
        g_string_append_printf(text, ":%u", origin->port);
    return g_string_free(text, FALSE);
}

char *origin_format(const Origin *origin)
{
    g_autofree char *authority = origin_authority(origin);

    return g_strconcat(origin->https ? "https://" : "http://", authority, NULL);
}

char *url_format(const Url *url)
{
    g_autofree char *origin = origin_format(&url->origin);
    GString *text = g_string_new(origin);

    g_string_append_len(text, url->path.data, (gssize)url->path.size);
    if (url->query.data)
        g_string_append_len(g_string_append_c(text, '?'), url->query.data, (gssize)url->query.size);
    return g_string_free(text, FALSE);
}

/* RFC 3986 5.2.4, for a path that starts with a slash. */
static GString *without_dot_segments(Text path)
{
    GString *result = g_string_new(NULL);
    Text segment, rest = {path.data + 1, path.size - 1};

    for (bool more = true; more;) {
        more = syntax_split(rest, '/', &segment, &rest);
        bool up = text_is(segment, "..");

        if (up && result->len > 0)
            g_string_truncate(result, (gsize)(strrchr(result->str, '/') - result->str));
        if (!up && !text_is(segment, "."))
            g_string_append_len(g_string_append_c(result, '/'), segment.data, (gssize)segment.size);
        else if (!more)
            g_string_append_c(result, '/');
    }
    return result;
}

/* What a reference inherits from its base (RFC 3986 5.2.2), to be put in front of it. */
static char *inherited_part(const Url *base, const char *reference)
{
    Url kept = *base;

    if (g_uri_peek_scheme(reference))
        return g_strdup("");
    if (g_str_has_prefix(reference, "//"))
        return g_strdup(base->origin.https ? "https:" : "http:");
    if (reference[0] == '/')
        return origin_format(&base->origin);
    if (reference[0] == '\0' || reference[0] == '#')
        return url_format(base);
    kept.query = (Text){0};
    while (reference[0] != '?' && kept.path.data[kept.path.size - 1] != '/')
        kept.path.size--;
    return url_format(&kept);
}

/* GUri would respell percent-escapes, which breaks signed URLs. */
char *url_resolve(const Url *base, const char *reference)
{
    g_autofree char *inherited = inherited_part(base, reference);
    g_autoptr(GString) whole = g_string_new(inherited);
    Url url;

    /* Origins do send spaces, and clients encode them. */
    g_string_replace(g_string_append(whole, reference), " ", "%20", 0);
    if (!url_parse(whole->str, &url, NULL))
        return NULL;

    g_autoptr(GString) path = without_dot_segments(url.path);
    url.path = (Text){path->str, path->len};
    g_autofree char *resolved = url_format(&url);
    return g_strconcat(resolved, strchr(whole->str, '#'), NULL);
}

bool url_next_parameter(Text *query, Text *name, Text *value)
{
    Text parameter;

    while (query->size > 0) {
        syntax_split(*query, '&', &parameter, query);
        if (parameter.size == 0)
            continue;
        if (!syntax_split(parameter, '=', name, value))
            *value = (Text){name->data + name->size, 0};
        return true;
    }
    return false;
}

/* Takes one decoded byte off the front of `text`, which is not empty. */
static char next_decoded(Text *text)
{
    const char *at = text->data;
    bool escaped =
        at[0] == '%' && text->size >= 3 && g_ascii_isxdigit(at[1]) && g_ascii_isxdigit(at[2]);
    size_t size = escaped ? 3 : 1;

    *text = (Text){at + size, text->size - size};
    return (char)(escaped ? g_ascii_xdigit_value(at[1]) * 16 + g_ascii_xdigit_value(at[2]) : at[0]);
}

bool url_equal_decoded(Text a, Text b)
{
    while (a.size > 0 && b.size > 0)
        if (next_decoded(&a) != next_decoded(&b))
            return false;
    return a.size == b.size;
}

/* The next letter of a parameter's name, or -1 where it ends or a subscript begins. */
static int next_of_stem(Text *name)
{
    int c = name->size > 0 ? (unsigned char)syntax_lower(next_decoded(name)) : '[';

    return c == '[' ? -1 : c == '+' ? ' ' : c;
}

int url_compare_names(Text a, Text b)
{
    int left, right;

    do {
        left = next_of_stem(&a);
        right = next_of_stem(&b);
    } while (left == right && left >= 0);
    return left - right;
}

char *url_decode(Text text)
{
    GString *decoded = g_string_sized_new(text.size);

    while (text.size > 0)
        g_string_append_c(decoded, next_decoded(&text));
    return g_string_free(decoded, FALSE);
}
