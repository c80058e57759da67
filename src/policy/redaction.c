#include "policy/redaction.h"

#include "http/syntax.h"
#include "policy/harmless.h"
#include "policy/upstream.h"

enum {
    TOKEN_SIZE = 16,     /* the shortest keys that providers hand out */
    LONGEST_WORD = 23,   /* a longer run is a token whatever it is made of */
    SHORTEST_SECRET = 4, /* a shorter one turns up in any text by chance */
};

static const char redacted[] = "REDACTED";

/* Hits pay for this, hence a single pass. */
static bool has_credential_word(Text name)
{
    for (; name.size >= strlen("key"); name = (Text){name.data + 1, name.size - 1})
        if (syntax_has_prefix(name, "key") || syntax_has_prefix(name, "token") ||
            syntax_has_prefix(name, "auth") || syntax_has_prefix(name, "secret") ||
            syntax_has_prefix(name, "session") || syntax_has_prefix(name, "passw") ||
            syntax_has_prefix(name, "credential") || syntax_has_prefix(name, "signature") ||
            syntax_has_prefix(name, "jwt") || syntax_has_prefix(name, "cookie"))
            return true;
    return false;
}

bool redaction_is_credential_header(Text name, const Settings *settings)
{
    return has_credential_word(name) || upstream_is_listed(settings->secrets, name);
}

static bool is_any_of(Text name, const char *const *words)
{
    while (*words && !text_is(name, *words))
        words++;
    return *words;
}

static bool is_credential_parameter(Text encoded, const Settings *settings)
{
    static const char *const also[] = {"appid", "app_id", "app_code", "pass", "pw",
                                       "pwd",   "sid",    "sig",      NULL};
    static const char *const innocent[] = {"author", "authors", "keyword", "keywords", NULL};
    g_autofree char *decoded = url_decode(encoded);
    Text name = text_of(decoded);

    return upstream_is_listed(settings->secrets, name) || is_any_of(name, also) ||
           (has_credential_word(name) && !is_any_of(name, innocent));
}

/* Whether a run of letters, digits and `joiners` looks drawn at random rather than written. */
static bool has_token(const char *text, const char *joiners)
{
    size_t size = 0, unbroken = 0, digits = 0, capitals = 0, letters = 0;

    for (; *text; text++) {
        if (!g_ascii_isalnum(*text) && !strchr(joiners, *text)) {
            size = unbroken = digits = capitals = letters = 0;
            continue;
        }
        size++;
        unbroken = g_ascii_isalnum(*text) ? unbroken + 1 : 0;
        digits += g_ascii_isdigit(*text);
        capitals += g_ascii_isupper(*text);
        letters += g_ascii_isalpha(*text);
        if (unbroken > LONGEST_WORD ||
            (size >= TOKEN_SIZE && letters > 0 && (digits > 0 || capitals * 3 >= letters)))
            return true;
    }
    return false;
}

static bool is_token_like(Text encoded)
{
    g_autofree char *decoded = url_decode(encoded);

    return has_token(decoded, "-_+/=~");
}

/* As in /apikey/abc123/. */
static bool announces_secret(Text segment, const Settings *settings)
{
    static const char *const names[] = {"key", "apikey", "api_key", "api-key", "token", NULL};

    return is_any_of(segment, names) || upstream_is_listed(settings->secrets, segment);
}

/* Told of each piece of a URL that may be a credential, from left to right. */
typedef void (*Found)(Text piece, void *data);

static void find_in_path(Text path, const Settings *settings, Found found, void *data)
{
    for (Text previous = {"", 0}, segment; path.size > 0; previous = segment) {
        syntax_split(path, '/', &segment, &path);
        if (segment.size > 0 && (is_token_like(segment) || announces_secret(previous, settings)))
            found(segment, data);
    }
}

static void find_in_parameter(Text name, Text value, const Settings *settings, Found found,
                              void *data)
{
    if (value.size == 0 && is_token_like(name))
        found(name, data);
    if (value.size > 0 && (is_credential_parameter(name, settings) || is_token_like(value)))
        found(value, data);
}

static void add_spelling(GPtrArray *spellings, char *spelling)
{
    if (strlen(spelling) < SHORTEST_SECRET ||
        g_ptr_array_find_with_equal_func(spellings, spelling, g_str_equal, NULL))
        g_free(spelling);
    else
        g_ptr_array_add(spellings, spelling);
}

static char *replaced(const char *text, const char *from, const char *to)
{
    GString *result = g_string_new(text);

    g_string_replace(result, from, to, 0);
    return g_string_free(result, FALSE);
}

static char *with_lower_escapes(const char *encoded)
{
    char *result = g_strdup(encoded);

    for (char *escape = strchr(result, '%'); escape; escape = strchr(escape + 1, '%')) {
        escape[1] = syntax_lower(escape[1]);
        escape[2] = syntax_lower(escape[2]);
    }
    return result;
}

/* A secret as it was sent, and as a URL, a form, JSON or HTML would carry it. */
static void add_secret(Text secret, void *secrets)
{
    GPtrArray *spellings = g_ptr_array_new();
    g_autofree char *plain = url_decode(secret);
    g_autofree char *encoded = g_uri_escape_string(plain, NULL, FALSE);
    g_autofree char *backslashed = replaced(plain, "\\", "\\\\");
    g_autofree char *json = replaced(backslashed, "\"", "\\\"");

    add_spelling(spellings, g_strndup(secret.data, secret.size));
    add_spelling(spellings, g_strdup(plain));
    add_spelling(spellings, replaced(plain, "+", " "));
    add_spelling(spellings, g_strdup(encoded));
    add_spelling(spellings, with_lower_escapes(encoded));
    add_spelling(spellings, replaced(encoded, "%20", "+"));
    add_spelling(spellings, replaced(encoded, "%2F", "/"));
    add_spelling(spellings, replaced(encoded, "%", "%25"));
    add_spelling(spellings, g_strdup(json));
    add_spelling(spellings, replaced(json, "/", "\\/"));
    add_spelling(spellings, replaced(plain, "&", "&amp;"));
    g_ptr_array_extend_and_steal(secrets, spellings);
}

/* Either half may be the key: some providers take it as the user name. */
static void add_basic(GPtrArray *secrets, Text encoded)
{
    g_autofree char *buffer = g_strndup(encoded.data, encoded.size);
    gsize size = 0;
    g_autofree char *decoded = (char *)g_base64_decode(buffer, &size);
    Text user, password;

    syntax_split((Text){decoded, size}, ':', &user, &password);
    add_secret(user, secrets);
    add_secret(password, secrets);
}

/* An answer may echo just the token of "Bearer TOKEN", or one value of "a=1; b=2". */
static void add_header(GPtrArray *secrets, const Field *field)
{
    Text rest = field->value, scheme, item, name, value;

    if (field->id != FIELD_COOKIE && syntax_split(field->value, ' ', &scheme, &value)) {
        rest = syntax_trim(value);
        add_secret(field->value, secrets);
        if (text_is(scheme, "Basic"))
            add_basic(secrets, rest);
    }
    add_secret(rest, secrets);
    while (syntax_next_item(&rest, field->id == FIELD_COOKIE ? ';' : ',', &item))
        if (syntax_split(item, '=', &name, &value))
            add_secret(syntax_unquote(value), secrets);
}

static int longest_first(const void *a, const void *b)
{
    return (int)strlen(*(char *const *)b) - (int)strlen(*(char *const *)a);
}

/* Masking a part of a secret first would leave the rest of it unrecognised. */
static GPtrArray *sorted(GPtrArray *secrets)
{
    g_ptr_array_sort(secrets, longest_first);
    return secrets;
}

/* Masking "format=json" would garble answers, so a plain value under a plain name is no secret. */
GPtrArray *redaction_added_secrets(const Route *route)
{
    const Settings *settings = &route->settings;
    GPtrArray *secrets = g_ptr_array_new_with_free_func(g_free);

    for (unsigned i = 0; i < settings->headers->len; i++) {
        const Addition *header = settings->headers->pdata[i];
        Field field = {text_of(header->name), text_of(header->value),
                       field_identify(text_of(header->name))};

        if (redaction_is_credential_header(field.name, settings) ||
            (field.id == FIELD_OTHER && has_token(header->value, "")))
            add_header(secrets, &field);
    }
    for (unsigned i = 0; i < settings->queries->len; i++) {
        const Addition *query = settings->queries->pdata[i];

        if (is_credential_parameter(text_of(query->name), settings) || has_token(query->value, ""))
            add_secret(text_of(query->value), secrets);
    }
    return sorted(secrets);
}

/* What is ignored and merely looks random is a nonce or a trace, not a credential. */
static void add_own_headers(GPtrArray *secrets, const Request *request, const Route *route,
                            bool only_keyed)
{
    FieldWalk walk = upstream_fields(request, route, 0);
    Field field;

    while (upstream_next_field(&walk, &field) && !walk.is_added) {
        bool ignored = upstream_is_listed(route->settings.ignored_headers, field.name);

        if (harmless_name(field.id, field.name) || (ignored && only_keyed))
            continue;
        if (redaction_is_credential_header(field.name, &route->settings) ||
            (!ignored && !only_keyed && field.id == FIELD_OTHER && is_token_like(field.value)))
            add_header(secrets, &field);
    }
}

static GPtrArray *credentials_of(const Request *request, const Route *route, bool only_keyed)
{
    const Settings *settings = &route->settings;
    GPtrArray *secrets = redaction_added_secrets(route);
    ParameterWalk walk = upstream_parameters(&request->url, route);
    Parameter next;

    add_own_headers(secrets, request, route, only_keyed);
    find_in_path(request->url.path, settings, add_secret, secrets);
    while (upstream_next_parameter(&walk, &next) && !walk.is_added)
        if (!upstream_is_ignored(settings, next.name) ||
            (!only_keyed && is_credential_parameter(next.name, settings)))
            find_in_parameter(next.name, next.value, settings, add_secret, secrets);
    return sorted(secrets);
}

GPtrArray *redaction_credentials(const Request *request, const Route *route)
{
    return credentials_of(request, route, false);
}

GPtrArray *redaction_keyed_credentials(const Request *request, const Route *route)
{
    return credentials_of(request, route, true);
}

typedef struct {
    GString *text;
    const char *copied; /* how far the original has been dealt with */
} Redactor;

static void redact_piece(Text piece, void *data)
{
    Redactor *redactor = data;

    g_string_append_len(redactor->text, redactor->copied, piece.data - redactor->copied);
    g_string_append(redactor->text, redacted);
    redactor->copied = piece.data + piece.size;
}

char *redaction_url(const Url *url, const Settings *settings)
{
    g_autofree char *whole = url_format(url);
    Redactor redactor = {g_string_new(NULL), whole};
    Text path = {strchr(whole + strlen("https://"), '/'), url->path.size}, name, value;
    Text query = {path.data + path.size + 1, url->query.size};

    find_in_path(path, settings, redact_piece, &redactor);
    while (url_next_parameter(&query, &name, &value))
        find_in_parameter(name, value, settings, redact_piece, &redactor);
    return g_string_free(g_string_append(redactor.text, redactor.copied), FALSE);
}

static char *find(const char *data, size_t size, const char *secret)
{
    return size > 0 ? memmem(data, size, secret, strlen(secret)) : NULL;
}

bool redaction_occurs(const GPtrArray *secrets, Text text)
{
    for (unsigned i = 0; i < secrets->len; i++)
        if (find(text.data, text.size, secrets->pdata[i]))
            return true;
    return false;
}

bool redaction_mask(const GPtrArray *secrets, char *data, size_t size)
{
    bool masked = false;

    for (unsigned i = 0; i < secrets->len; i++) {
        const char *secret = secrets->pdata[i];
        size_t length = strlen(secret);

        for (char *at = find(data, size, secret); at;
             at = find(at + length, size - (size_t)(at + length - data), secret)) {
            memset(at, '*', length);
            masked = true;
        }
    }
    return masked;
}
