#include "proxy/entrance.h"

#include "net/listener.h"

#include <openssl/crypto.h>

enum { LONGEST_WAIT_SECONDS = 366 * 24 * 3600 };

/* Compares digests, so that the time taken says nothing of the token. */
static bool is_token(const Config *config, Text offered)
{
    Digest wanted = digest_of(NULL, config->token, strlen(config->token));
    Digest given = digest_of(NULL, offered.data, offered.size);

    return CRYPTO_memcmp(wanted.bytes, given.bytes, DIGEST_SIZE) == 0;
}

static bool has_password(const Config *config, const char *credentials)
{
    static const char scheme[] = "Basic ";
    gsize size = 0;

    if (!credentials || g_ascii_strncasecmp(credentials, scheme, sizeof scheme - 1) != 0)
        return false;
    g_autofree char *pair = (char *)g_base64_decode(credentials + sizeof scheme - 1, &size);
    const char *colon = size ? memchr(pair, ':', size) : NULL;
    return colon && is_token(config, (Text){colon + 1, size - (size_t)(colon + 1 - pair)});
}

static bool fields_carry_token(const Config *config, const Fields *fields)
{
    const char *header = fields_get(fields, FIELD_WEIR_TOKEN);

    return (header && is_token(config, text_of(header))) ||
           has_password(config, fields_get(fields, FIELD_PROXY_AUTHORIZATION));
}

Answer *entrance_check_connect(const Config *config, const Fields *fields)
{
    if (!config->token || fields_carry_token(config, fields))
        return NULL;
    Answer *answer = answer_problem(PROBLEM_PROXY_TOKEN,
                                    "This proxy has a \"token\"; give it as the proxy's password.");
    fields_add(&answer->extra, "Proxy-Authenticate", "Basic realm=\"weir\"");
    /* A CONNECT that follows is seen only at the start of a connection. */
    fields_add(&answer->extra, "Connection", "close");
    return answer;
}

static bool names_weir(const Porter *porter, const Origin *origin)
{
    bool port_matches = false;
    Address address;

    for (guint i = 0; i < porter->listeners->len; i++)
        port_matches |=
            ((const Listener *)porter->listeners->pdata[i])->address.port == origin->port;
    if (!port_matches || origin->https)
        return false;
    if (address_host_is_local_name(origin->host))
        return true;
    return address_parse(origin->host, origin->port, &address) &&
           listeners_include(porter->listeners, &address);
}

static bool is_loopback_host(const char *host)
{
    Origin origin;
    Address address;

    /* The usual two need no parsing. */
    if (g_str_has_prefix(host, "127.0.0.1:") || g_str_has_prefix(host, "localhost:"))
        return strspn(host + 10, "0123456789") == strlen(host + 10);
    if (!url_parse_authority(text_of(host), false, &origin, NULL))
        return false;
    return address_host_is_local_name(origin.host) ||
           (address_parse(origin.host, 0, &address) && address_is_loopback(&address));
}

static bool is_cross_site(const Fields *fields, const char *host)
{
    const char *site = fields_get(fields, FIELD_SEC_FETCH_SITE);
    const char *origin = fields_get(fields, FIELD_ORIGIN);

    if (site)
        return strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0;
    return origin && !(host && g_str_has_prefix(origin, "http://") &&
                       g_ascii_strcasecmp(origin + strlen("http://"), host) == 0);
}

/* Without a token, any web page could make a browser spend a quota or use a key. */
static Answer *guard_against_browsers(const Entrance *entrance)
{
    if (entrance->host && !is_loopback_host(entrance->host))
        return answer_problem(
            PROBLEM_FORBIDDEN,
            "The Host header does not name this machine. Use localhost, or set a \"token\".");
    if (is_cross_site(&entrance->request.fields, entrance->host))
        return answer_problem(PROBLEM_FORBIDDEN,
                              "The request comes from another site's page. To allow that, set a "
                              "\"token\" and give it to the page.");
    return NULL;
}

/* A browser that was given the token in a path repeats it to every link that it follows. */
static void drop_referer_with_token(Fields *fields)
{
    Fields kept = fields_borrowing(fields->items, fields->capacity);

    for (unsigned i = 0; i < fields->count; i++) {
        Field field = fields->items[i];
        if (field.id != FIELD_REFERER || !strstr(field.value.data, "/~"))
            fields_borrow(&kept, field.name, field.value);
    }
    *fields = kept;
}

/* Takes a leading /~TOKEN off the target. */
static Answer *guard_local(const Config *config, Entrance *entrance, const char **target)
{
    if (!config->token)
        return guard_against_browsers(entrance);
    if (fields_have(&entrance->request.fields, FIELD_REFERER))
        drop_referer_with_token(&entrance->request.fields);
    if (g_str_has_prefix(*target, "/~")) {
        size_t size = strcspn(*target + 2, "/?");
        g_autofree char *offered = url_decode((Text){*target + 2, size});
        if (is_token(config, text_of(offered))) {
            entrance->token_path = (Text){*target, size + 2};
            *target = (*target)[size + 2] == '/' ? *target + size + 2 : "/";
            return NULL;
        }
    }
    if (fields_carry_token(config, &entrance->request.fields))
        return NULL;
    Answer *answer =
        answer_problem(PROBLEM_UNAUTHORIZED, "This proxy has a \"token\"; give it in a Weir-Token "
                                             "header, or start the path with /~TOKEN/.");
    fields_add(&answer->extra, "WWW-Authenticate", "Weir-Token");
    return answer;
}

static Answer *bad_target(GError *owned)
{
    g_autoptr(GError) error = owned;

    return answer_problem(PROBLEM_BAD_REQUEST, "Bad URL: %s.", error->message);
}

static Answer *parse_url(const char *text, Url *url)
{
    GError *error = NULL;

    return url_parse(text, url, &error) ? NULL : bad_target(error);
}

static Answer *parse_path(const char *target, Url *url)
{
    GError *error = NULL;

    return url_parse_target(target, url, &error) ? NULL : bad_target(error);
}

/* The API's first url, without a final slash. */
static Text root_path(const Api *api)
{
    Text path = ((const Url *)api->urls->pdata[0])->path;

    return (Text){path.data, path.size - (path.size > 0 && path.data[path.size - 1] == '/')};
}

static Answer *enter_by_name(const Porter *porter, Entrance *entrance, const char *target)
{
    size_t size = strcspn(target + 1, "/?");
    const char *rest = target + 1 + size;
    const Api *api = rulebook_api_named(porter->config->rulebook, (Text){target + 1, size});

    if (!api || api->urls->len == 0)
        return answer_problem(PROBLEM_NOT_FOUND,
                              "The path starts with neither a URL, as in /https://example.com/, "
                              "nor the name of an [api].");
    entrance->way = WAY_NAME;
    entrance->api = api;
    entrance->request.url.origin = ((const Url *)api->urls->pdata[0])->origin;

    Text root = root_path(api);
    if (root.size == 0 && *rest == '/')
        return parse_path(rest, &entrance->request.url);
    g_string_append_len(g_string_truncate(porter->scratch, 0), root.data, (gssize)root.size);
    g_string_append(porter->scratch, root.size == 0 ? "/" : "");
    return parse_path(g_string_append(porter->scratch, rest)->str, &entrance->request.url);
}

static bool has_scheme(const char *text)
{
    const char *end = text;

    while (g_ascii_isalpha(*end))
        end++;
    return end > text && end[0] == ':' && end[1] == '/';
}

/* A target that is addressed to weir itself. */
static Answer *enter_locally(const Porter *porter, Entrance *entrance, const char *target)
{
    Url *url = &entrance->request.url;
    Answer *refusal;

    entrance->host = fields_get(&entrance->request.fields, FIELD_HOST);
    refusal = guard_local(porter->config, entrance, &target);
    if (refusal)
        return refusal;
    if (target[1] == '\0' || target[1] == '?' || g_str_has_prefix(target, "/_weir/")) {
        entrance->way = WAY_LOCAL;
        url->origin = (Origin){.port = 80, .host = "localhost"};
        return parse_path(target, url);
    }
    if (!has_scheme(target + 1))
        return enter_by_name(porter, entrance, target);
    entrance->way = WAY_PREFIX;
    refusal = parse_url(target + 1, url);
    if (!refusal && names_weir(porter, &url->origin))
        return answer_problem(PROBLEM_LOOP, "That URL is weir's own.");
    return refusal;
}

/* After CONNECT, its target alone chooses the origin: neither SNI nor Host has a say. */
static Answer *enter_connected(const Inbound *inbound, Url *url)
{
    Answer *refusal = *inbound->target == '/' ? parse_path(inbound->target, url)
                                              : parse_url(inbound->target, url);

    if (!refusal && *inbound->target != '/' && !origin_equal(&url->origin, inbound->connected))
        return answer_problem(PROBLEM_BAD_REQUEST,
                              "The URL names another origin than the CONNECT did.");
    url->origin = *inbound->connected;
    return refusal;
}

static Answer *find_way(const Porter *porter, const Inbound *inbound, Entrance *entrance)
{
    Url *url = &entrance->request.url;

    if (!inbound->connected && *inbound->target == '/')
        return enter_locally(porter, entrance, inbound->target);

    Answer *refusal =
        inbound->connected ? enter_connected(inbound, url) : parse_url(inbound->target, url);
    if (refusal)
        return refusal;
    /* A client that uses weir as its proxy may well follow a link to weir. */
    if (names_weir(porter, &url->origin))
        return enter_locally(porter, entrance, url->path.data);
    return inbound->connected ? NULL : entrance_check_connect(porter->config, &inbound->fields);
}

static Answer *read_wait(const Fields *fields, Span *wait)
{
    const char *text = fields_get(fields, FIELD_WEIR_WAIT);
    char *end = NULL;

    if (!text)
        return NULL;
    double seconds = text_is(text_of(text), "forever") ? G_MAXDOUBLE : g_ascii_strtod(text, &end);
    if (end && (!g_ascii_isdigit(*text) || end[strspn(end, " \t")] != '\0'))
        return answer_problem(PROBLEM_BAD_REQUEST,
                              "Weir-Wait takes a number of seconds, such as 30, or \"forever\".");
    *wait = seconds > LONGEST_WAIT_SECONDS ? SPAN_FOREVER : (Span){(int64_t)(seconds * 1e6)};
    return NULL;
}

static bool has_passed_through(const Fields *fields, const char *via)
{
    for (unsigned i = 0; i < fields->count; i++)
        if (fields->items[i].id == FIELD_VIA && strstr(fields->items[i].value.data, via))
            return true;
    return false;
}

/* RFC 9110 7.6.2. TRACE is not echoed, since that would show a page its reader's credentials. */
static Answer *answer_as_last_hop(const Request *request)
{
    if (request_is(request, "TRACE"))
        return answer_problem(PROBLEM_UNSUPPORTED,
                              "Max-Forwards is 0, and weir does not answer TRACE itself.");
    return request_is(request, "OPTIONS") ? answer_page(200, "text/plain", text_of("")) : NULL;
}

static Answer *check_forwarding(const Porter *porter, Entrance *entrance)
{
    const Fields *fields = &entrance->request.fields;
    const uint64_t notable = FIELD_BIT(FIELD_VIA) | FIELD_BIT(FIELD_UPGRADE) |
                             FIELD_BIT(FIELD_MAX_FORWARDS) | FIELD_BIT(FIELD_WEIR_WAIT);

    if (!(fields->present & notable))
        return NULL;
    if (has_passed_through(fields, porter->via))
        return answer_problem(
            PROBLEM_LOOP,
            "This request has already passed through this weir; check \"upstream-proxy\".");
    if (fields_have_member(fields, FIELD_UPGRADE, "websocket"))
        return answer_problem(
            PROBLEM_UNSUPPORTED,
            "weir cannot cache or count a WebSocket. To let it through, list %s in \"tunnel\".",
            entrance->request.url.origin.host);

    const char *hops = fields_get(fields, FIELD_MAX_FORWARDS);
    Answer *answer = hops && *hops && hops[strspn(hops, "0")] == '\0'
                         ? answer_as_last_hop(&entrance->request)
                         : NULL;
    return answer ? answer : read_wait(fields, &entrance->wait);
}

Answer *entrance_open(const Porter *porter, const Inbound *inbound, Entrance *entrance)
{
    /* Field by field: clearing the whole URL would be a measurable part of a hit. */
    entrance->way = WAY_PROXY;
    entrance->api = NULL;
    entrance->host = NULL;
    entrance->token_path = (Text){"", 0};
    entrance->wait = (Span){-1};
    entrance->request.method = inbound->method;
    entrance->request.fields = inbound->fields;
    entrance->request.body_size = 0;
    entrance->request.body = (Digest){0};

    if (request_is(&entrance->request, "CONNECT")) {
        Answer *answer = answer_problem(PROBLEM_BAD_REQUEST,
                                        "CONNECT must be the first request on its connection.");
        fields_add(&answer->extra, "Connection", "close");
        return answer;
    }
    Answer *refusal = find_way(porter, inbound, entrance);
    return refusal ? refusal : check_forwarding(porter, entrance);
}

char *entrance_base(const Entrance *entrance, const GPtrArray *listeners)
{
    Origin origin;
    bool named =
        entrance->host && url_parse_authority(text_of(entrance->host), false, &origin, NULL);
    g_autofree char *authority =
        named ? origin_authority(&origin) : g_strdup(((const Listener *)listeners->pdata[0])->name);

    return g_strdup_printf("http://%s%.*s", authority, (int)entrance->token_path.size,
                           entrance->token_path.data);
}

char *entrance_link(const char *base, const Api *api, const char *url)
{
    Url parsed;

    if (api && url_parse(url, &parsed, NULL) &&
        origin_equal(&parsed.origin, &((const Url *)api->urls->pdata[0])->origin)) {
        Text root = root_path(api);
        const char *rest = parsed.path.data + root.size;
        if (parsed.path.size > root.size && memcmp(parsed.path.data, root.data, root.size) == 0 &&
            *rest == '/')
            return g_strdup_printf("%s/%s%s", base, api->name, rest);
    }
    return g_strdup_printf("%s/%s", base, url);
}
