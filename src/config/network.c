/* Readers of the settings that hold addresses, and what requests carry. */
#include "config/values.h"

#include "base/error.h"
#include "http/syntax.h"

enum { DEFAULT_PORT = 9347 };

static char *keep_text(Reading *reading, Text text)
{
    return pool_keep(reading->pool, g_strndup(text.data, text.size), g_free);
}

static char *keep_lower(Reading *reading, const char *text)
{
    return pool_keep(reading->pool, g_ascii_strdown(text, -1), g_free);
}

static bool is_among(Text text, const char *const *words)
{
    for (; *words; words++)
        if (text_is(text, *words))
            return true;
    return false;
}

static bool has_scheme(const char *text, const char *const *schemes)
{
    const char *end = strstr(text, "://");

    return end && end[3] && is_among((Text){text, (size_t)(end - text)}, schemes);
}

bool read_token(Reading *reading, void *field, GError **error)
{
    if (reading->text[strspn(reading->text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "-._~")])
        return error_set(error, ERROR_INVALID,
                         "a token stands in URLs, so it may hold only letters, digits and -._~; "
                         "`openssl rand -hex 16` makes a good one");
    *(char **)field = pool_string(reading->pool, reading->text);
    return true;
}

bool read_proxy(Reading *reading, void *field, GError **error)
{
    static const char *const schemes[] = {"http", "https", "socks5", "socks5h", NULL};

    if (!has_scheme(reading->text, schemes) || strpbrk(reading->text, " \t"))
        return error_set(error, ERROR_INVALID,
                         "expected an http, https, socks5 or socks5h URL, like http://proxy:3128");
    *(char **)field = pool_string(reading->pool, reading->text);
    return true;
}

bool read_database(Reading *reading, void *field, GError **error)
{
    /* libpq takes the scheme in lower case only. */
    if (!g_str_has_prefix(reading->text, "postgresql://") &&
        !g_str_has_prefix(reading->text, "postgres://"))
        return error_set(error, ERROR_INVALID,
                         "expected a PostgreSQL URL, like postgresql://weir@db.example.com/weir");
    *(char **)field = pool_string(reading->pool, reading->text);
    return true;
}

/* "ADDRESS:PORT", or either alone. */
static bool parse_listen(const char *text, Origin *origin)
{
    const char *colon = strrchr(text, ':');
    Text address = text_of(text);
    int64_t port = DEFAULT_PORT;

    if (colon && !strchr(colon, ']')) {
        address.size = (size_t)(colon - text);
        if (!syntax_parse_number(text_of(colon + 1), &port) ||
            (text[0] != '[' && strchr(text, ':') != colon))
            return false;
    } else if (!text[strspn(text, G_CSET_DIGITS)]) {
        syntax_parse_number(address, &port);
        address = text_of("localhost");
    }
    if (text_is(address, "localhost"))
        address = text_of("127.0.0.1");
    if (port > UINT16_MAX || !url_parse_authority(address, false, origin, NULL))
        return false;
    origin->port = (uint16_t)port;
    return g_hostname_is_ip_address(origin->host);
}

bool read_listen(Reading *reading, void *field, GError **error)
{
    Listen *listen = pool_zeroed(reading->pool, sizeof(Listen));
    Origin origin;

    if (!parse_listen(reading->text, &origin))
        return error_set(error, ERROR_INVALID,
                         "expected a numeric address and a port, like 127.0.0.1:9347 or "
                         "[::1]:9347");
    listen->host = pool_string(reading->pool, origin.host);
    listen->port = origin.port;
    listen->loopback = g_str_has_prefix(origin.host, "127.") || strcmp(origin.host, "::1") == 0;
    value_append(reading, field, listen, NULL);
    g_string_printf(reading->meaning, strchr(origin.host, ':') ? "[%s]:%u" : "%s:%u", origin.host,
                    origin.port);
    return true;
}

bool read_url(Reading *reading, void *field, GError **error)
{
    Url *url = pool_zeroed(reading->pool, sizeof(Url));

    if (strpbrk(reading->text, " \t"))
        return error_set(error, ERROR_INVALID, "expected one URL; repeat \"url\" for each");
    if (!url_parse(pool_string(reading->pool, reading->text), url, error))
        return false;
    if (url->query.data)
        return error_set(error, ERROR_INVALID,
                         "an API's url has no \"?\"; set parameters with \"query\"");
    while (url->path.size > 1 && url->path.data[url->path.size - 1] == '/')
        url->path.size--;
    value_append(reading, field, url, NULL);

    g_autofree char *text = url_format(url);
    g_string_assign(reading->meaning, text);
    return true;
}

bool read_tunnel(Reading *reading, void *field, GError **error)
{
    GPtrArray *hosts = value_words(reading);

    for (unsigned i = 0; i < hosts->len; i++) {
        HostPattern *pattern = host_pattern_parse(text_of(hosts->pdata[i]), error);

        if (!pattern)
            return false;
        value_append(reading, field, pattern, (GDestroyNotify)host_pattern_free);
    }
    g_string_ascii_down(reading->meaning);
    return true;
}

bool read_match(Reading *reading, void *field, GError **error)
{
    Match *match = match_parse(reading->text, error);

    *(Match **)field = pool_keep(reading->pool, match, (GDestroyNotify)match_free);
    return match != NULL;
}

/* People quote a key as they would in a shell. A list of quoted strings is left alone. */
static Text unquoted(Text value)
{
    value = syntax_trim(value);
    if (value.size < 2 || !strchr("\"'", value.data[0]) ||
        memchr(value.data + 1, value.data[0], value.size - 1) != value.data + value.size - 1)
        return value;
    return (Text){value.data + 1, value.size - 2};
}

static bool add_addition(Reading *reading, void *field, Addition addition, bool any_case,
                         GError **error)
{
    const GPtrArray *others = *(GPtrArray **)field;

    for (unsigned i = 0; i < others->len; i++) {
        const Addition *other = others->pdata[i];

        if ((any_case ? g_ascii_strcasecmp : strcmp)(other->name, addition.name) == 0)
            return error_set(error, ERROR_INVALID,
                             "an earlier line of this section sets the same name; keep one");
    }
    value_append(reading, field, g_memdup2(&addition, sizeof addition), g_free);
    g_string_assign(reading->meaning, addition.name);
    if (any_case)
        g_string_ascii_down(reading->meaning);
    g_string_append_printf(reading->meaning, "=%s", addition.value);
    return true;
}

bool read_header(Reading *reading, void *field, GError **error)
{
    static const char *const managed[] = {"Host",       "Content-Length",   "Transfer-Encoding",
                                          "Connection", "Proxy-Connection", "Keep-Alive",
                                          "Upgrade",    "Expect",           "TE",
                                          NULL};
    Text name, value;

    if (!syntax_split(text_of(reading->text), ':', &name, &value) ||
        !syntax_is_token(name = syntax_trim(name)) || (value = unquoted(value)).size == 0)
        return error_set(error, ERROR_INVALID,
                         "expected a name, a colon and a value, like X-Api-Key: ${KEY}");
    if (is_among(name, managed))
        return error_set(error, ERROR_INVALID, "weir manages the header %.*s itself",
                         (int)name.size, name.data);
    return add_addition(reading, field,
                        (Addition){keep_text(reading, name), keep_text(reading, value)}, true,
                        error);
}

/* Escapes that are there already stay, as a key is often copied out of a URL. */
static char *keep_encoded(Reading *reading, Text text)
{
    GString *encoded = g_string_new(NULL);

    for (size_t i = 0; i < text.size; i++) {
        const char *at = text.data + i;

        if (g_ascii_isalnum(*at) || strchr("-._~", *at) ||
            (*at == '%' && text.size - i >= 3 && g_ascii_isxdigit(at[1]) &&
             g_ascii_isxdigit(at[2])))
            g_string_append_c(encoded, *at);
        else
            g_string_append_printf(encoded, "%%%02X", (unsigned char)*at);
    }
    return pool_keep(reading->pool, g_string_free(encoded, false), g_free);
}

bool read_query(Reading *reading, void *field, GError **error)
{
    Text name, value;

    if (!syntax_split(text_of(reading->text), '=', &name, &value) ||
        (name = syntax_trim(name)).size == 0 || strchr("?&", *name.data) ||
        (value = unquoted(value)).size == 0)
        return error_set(error, ERROR_INVALID,
                         "expected a name, \"=\" and a value, like apikey=${KEY}");
    if (strchr(reading->text, '&'))
        return error_set(error, ERROR_INVALID,
                         "repeat \"query\" for each parameter, and write %%26 for a plain \"&\"");
    return add_addition(reading, field,
                        (Addition){keep_encoded(reading, name), keep_encoded(reading, value)},
                        false, error);
}

bool read_methods(Reading *reading, void *field, GError **error)
{
    static const char *const cacheable[] = {"GET", "HEAD", "POST", NULL};
    GPtrArray *methods = value_words(reading);

    for (unsigned i = 0; i < methods->len; i++) {
        if (!is_among(text_of(methods->pdata[i]), cacheable))
            return error_set(error, ERROR_INVALID, "only GET, HEAD and POST can be cached");
        value_append(reading, field, g_ascii_strup(methods->pdata[i], -1), g_free);
    }
    g_string_ascii_up(reading->meaning);
    return true;
}

bool read_secret(Reading *reading, void *field, GError **error)
{
    GPtrArray *names = value_words(reading);

    if (strpbrk(reading->text, "=:"))
        return error_set(error, ERROR_INVALID,
                         "expected names of headers or query parameters, without values");
    for (unsigned i = 0; i < names->len; i++)
        value_append(reading, field, keep_lower(reading, names->pdata[i]), NULL);
    g_string_ascii_down(reading->meaning);
    return true;
}

bool read_ignore(Reading *reading, void *field, GError **error)
{
    GPtrArray *words = value_words(reading);
    Ignored *ignored = field;
    bool headers = false;

    if (!ignored->headers)
        *ignored = (Ignored){pool_list(reading->pool), pool_list(reading->pool)};
    for (unsigned i = 0; i < words->len; i++) {
        char *word = words->pdata[i];

        if (text_is(text_of(word), "header") && i + 1 < words->len)
            headers = true;
        else if (!headers && !strpbrk(word, "=&?*"))
            g_ptr_array_add(ignored->parameters, word);
        else if (headers && syntax_is_token(text_of(word)) && !strchr(word, '*'))
            g_ptr_array_add(ignored->headers, keep_lower(reading, word));
        else
            return error_set(error, ERROR_INVALID,
                             "expected whole names of query parameters, or \"header NAME\"");
    }
    return true;
}

bool read_watch(Reading *reading, void *field, GError **error)
{
    Url url;

    if (!(reading->text[0] == '/' ? url_parse_target : url_parse)(reading->text, &url, error))
        return false;
    value_append(reading, field, g_strdup(reading->text), g_free);
    return true;
}
