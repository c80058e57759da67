#include "policy/redaction.h"

#include "http/syntax.h"
#include "policy/credential.h"
#include "policy/harmless.h"
#include "policy/upstream.h"

enum { SHORTEST_SECRET = 4 }; /* a shorter one turns up in any text by chance */

bool redaction_is_credential_header(Text name, const Settings *settings)
{
    return credential_has_word(name) || upstream_is_listed(settings->secrets, name);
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

static void add_piece(Text piece, void *secrets)
{
    g_autofree char *plain = url_decode(piece);

    add_secret(piece, secrets);
    credential_find_tokens(text_of(plain), add_secret, secrets);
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
            (field.id == FIELD_OTHER && credential_has_token(field.value, true)))
            add_header(secrets, &field);
    }
    for (unsigned i = 0; i < settings->queries->len; i++) {
        const Addition *query = settings->queries->pdata[i];

        if (credential_is_parameter(text_of(query->name), settings) ||
            credential_has_token(text_of(query->value), true))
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
            (!ignored && !only_keyed && field.id == FIELD_OTHER &&
             credential_has_token(field.value, false)))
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
    credential_find_in_path(request->url.path, settings, add_piece, secrets);
    while (upstream_next_parameter(&walk, &next) && !walk.is_added)
        if (!upstream_is_ignored(settings, next.name) ||
            (!only_keyed && credential_is_parameter(next.name, settings)))
            credential_find_in_parameter(next.name, next.value, settings, add_piece, secrets);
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
    g_string_append(redactor->text, "REDACTED");
    redactor->copied = piece.data + piece.size;
}

char *redaction_url(const Url *url, const Settings *settings)
{
    g_autofree char *whole = url_format(url);
    Redactor redactor = {g_string_new(NULL), whole};
    Text path = {strchr(whole + strlen("https://"), '/'), url->path.size}, name, value;
    Text query = {path.data + path.size + 1, url->query.size};

    credential_find_in_path(path, settings, redact_piece, &redactor);
    while (url_next_parameter(&query, &name, &value))
        credential_find_in_parameter(name, value, settings, redact_piece, &redactor);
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
