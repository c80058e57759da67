#include "policy/credential.h"

#include "http/syntax.h"
#include "policy/upstream.h"

enum {
    TOKEN_SIZE = 16,   /* the shortest keys that providers hand out */
    LONGEST_WORD = 23, /* a longer run is a token whatever it is made of */
};

/* What base64 and prefixes such as "sk_live_" put between a key's letters. */
static const char joiners[] = "-_+/=~";

static bool starts_with_credential_word(Text text)
{
    switch (syntax_lower(text.data[0])) {
    case 'a':
        return syntax_has_prefix(text, "auth");
    case 'c':
        return syntax_has_prefix(text, "cookie") || syntax_has_prefix(text, "credential");
    case 'j':
        return syntax_has_prefix(text, "jwt");
    case 'k':
        return syntax_has_prefix(text, "key");
    case 'p':
        return syntax_has_prefix(text, "passw");
    case 's':
        return syntax_has_prefix(text, "secret") || syntax_has_prefix(text, "session") ||
               syntax_has_prefix(text, "signature");
    case 't':
        return syntax_has_prefix(text, "token");
    default:
        return false;
    }
}

/* Hits pay for this, hence a single pass. */
bool credential_has_word(Text name)
{
    for (size_t i = 0; i < name.size; i++)
        if (starts_with_credential_word((Text){name.data + i, name.size - i}))
            return true;
    return false;
}

static bool is_any_of(Text name, const char *const *words)
{
    while (*words && !text_is(name, *words))
        words++;
    return *words;
}

bool credential_is_parameter(Text encoded_name, const Settings *settings)
{
    static const char *const also[] = {"appid", "app_id", "app_code", "pass", "pw",
                                       "pwd",   "sid",    "sig",      NULL};
    static const char *const innocent[] = {"author", "authors", "keyword", "keywords", NULL};
    g_autofree char *decoded = url_decode(encoded_name);
    Text name = text_of(decoded);

    return upstream_is_listed(settings->secrets, name) || is_any_of(name, also) ||
           (credential_has_word(name) && !is_any_of(name, innocent));
}

/* Takes a run of letters, digits and `also` off the front of `text`, with what ends it. */
static Text next_run(Text *text, const char *also)
{
    Text run = {text->data, 0};

    while (run.size < text->size &&
           (g_ascii_isalnum(run.data[run.size]) || strchr(also, run.data[run.size])))
        run.size++;

    size_t taken = MIN(run.size + 1, text->size);
    *text = (Text){text->data + taken, text->size - taken};
    return run;
}

static bool looks_random(Text run)
{
    size_t unbroken = 0, digits = 0, capitals = 0, letters = 0;

    for (size_t i = 0; i < run.size && unbroken <= LONGEST_WORD; i++) {
        unbroken = g_ascii_isalnum(run.data[i]) ? unbroken + 1 : 0;
        digits += g_ascii_isdigit(run.data[i]);
        capitals += g_ascii_isupper(run.data[i]);
        letters += g_ascii_isalpha(run.data[i]);
    }
    return unbroken > LONGEST_WORD ||
           (run.size >= TOKEN_SIZE && letters > 0 && (digits > 0 || capitals * 3 >= letters));
}

bool credential_has_token(Text text, bool unbroken)
{
    while (text.size > 0)
        if (looks_random(next_run(&text, unbroken ? "" : joiners)))
            return true;
    return false;
}

void credential_find_tokens(Text text, CredentialFound found, void *data)
{
    while (text.size > 0) {
        Text run = next_run(&text, joiners);

        if (looks_random(run))
            found(run, data);
    }
}

/* A piece may have parameters of its own: ";jsessionid=1", or a URL with "?key=1". */
static bool looks_secret(Text encoded)
{
    g_autofree char *decoded = url_decode(encoded);
    const char *equals = strrchr(decoded, '=');

    return credential_has_token(text_of(decoded), false) ||
           (equals && credential_has_word((Text){decoded, (size_t)(equals - decoded)}));
}

/* As in /apikey/abc123/. */
static bool announces_secret(Text segment, const Settings *settings)
{
    static const char *const names[] = {"key", "apikey", "api_key", "api-key", "token", NULL};

    return is_any_of(segment, names) || upstream_is_listed(settings->secrets, segment);
}

void credential_find_in_path(Text path, const Settings *settings, CredentialFound found, void *data)
{
    for (Text previous = {"", 0}, segment; path.size > 0; previous = segment) {
        syntax_split(path, '/', &segment, &path);
        if (segment.size > 0 && (looks_secret(segment) || announces_secret(previous, settings)))
            found(segment, data);
    }
}

void credential_find_in_parameter(Text name, Text value, const Settings *settings,
                                  CredentialFound found, void *data)
{
    if (value.size == 0 && looks_secret(name))
        found(name, data);
    if (value.size > 0 && (credential_is_parameter(name, settings) || looks_secret(value)))
        found(value, data);
}
