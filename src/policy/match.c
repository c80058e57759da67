#include "policy/match.h"

#include "base/error.h"
#include "http/syntax.h"

typedef struct {
    Glob *name, *value;
} Parameter;

HostPattern *host_pattern_parse(Text text, GError **error)
{
    g_autofree char *lower = g_ascii_strdown(text.data, (gssize)text.size);
    g_autofree char *sample = g_strdelimit(g_strdup(lower), "*", 'z');
    const char *colon = strrchr(lower, ':');
    bool has_port = colon && !strchr(colon, ']');
    Origin origin;

    if (!url_parse_authority(text_of(sample), false, &origin, NULL)) {
        error_set(error, ERROR_INVALID,
                  "expected a host, like api.example.com, *.example.com or example.com:8443");
        return NULL;
    }

    HostPattern *pattern = g_new0(HostPattern, 1);
    Text name = {strchr(lower, '*') ? lower : origin.host, strlen(origin.host)};
    pattern->name = glob_new(name, false);
    pattern->port = has_port ? origin.port : 0;
    return pattern;
}

void host_pattern_free(HostPattern *pattern)
{
    glob_free(pattern->name);
    g_free(pattern);
}

bool host_pattern_matches(const HostPattern *pattern, const char *host, uint16_t port)
{
    return (!pattern->port || !port || pattern->port == port) &&
           glob_matches(pattern->name, text_of(host));
}

/* Two bits of a word, chosen by a multiplicative hash. A collision costs only a comparison. */
static uint64_t trait_of(Text text)
{
    const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = text.size, word = 0;
    size_t i = 0;

    for (; i + sizeof word <= text.size; i += sizeof word) {
        memcpy(&word, text.data + i, sizeof word);
        hash = (hash ^ hash >> 32 ^ word) * golden;
    }
    for (word = 0; i < text.size; i++)
        word = word << 8 | (unsigned char)text.data[i];
    hash = (hash ^ hash >> 32 ^ word) * golden;
    hash = (hash ^ hash >> 32) * golden;
    return UINT64_C(1) << (hash >> 58) | UINT64_C(1) << (hash >> 52 & 63);
}

static uint64_t trait_of_glob(const Glob *glob)
{
    return glob_is_literal(glob) ? trait_of(glob_prefix(glob)) : 0;
}

static uint64_t trait_of_last_segment(Text path)
{
    const char *slash = memrchr(path.data, '/', path.size);

    return slash ? trait_of((Text){slash, (size_t)(path.data + path.size - slash)}) : 0;
}

uint64_t match_traits(const Subject *subject, bool with_parameters)
{
    uint64_t traits =
        trait_of(text_of(subject->url->origin.host)) | trait_of_last_segment(subject->path);
    Text query = subject->url->query, name, value;

    while (with_parameters && url_next_parameter(&query, &name, &value))
        traits |= trait_of(glob_decode(value, true, subject->scratch));
    return traits;
}

static void parameter_clear(void *data)
{
    Parameter *parameter = data;

    glob_free(parameter->name);
    glob_free(parameter->value);
}

static void add_parameters(Match *match, Text query)
{
    Text name, value;

    while (url_next_parameter(&query, &name, &value)) {
        bool has_value = value.data != name.data + name.size;
        Parameter parameter = {glob_new(name, true),
                               glob_new(has_value ? value : text_of("*"), true)};

        match->traits |= trait_of_glob(parameter.value);
        g_array_append_val(match->parameters, parameter);
    }
}

static Glob *path_glob(Text path)
{
    g_autofree char *resolved = g_strndup(path.data, path.size);

    if (path.size == 0)
        return glob_new(text_of("*"), false);
    return glob_new((Text){resolved, match_resolve_path(resolved, path.size)}, false);
}

Match *match_parse(const char *text, GError **error)
{
    g_autoptr(Match) match = g_new0(Match, 1);
    Text path, query;

    if (strpbrk(text, " \t")) {
        error_set(error, ERROR_INVALID,
                  "a rule has one pattern, with %%20 for a space; give each its own [rule]");
        return NULL;
    }
    if (syntax_has_prefix(text_of(text), "http://") || syntax_has_prefix(text_of(text), "https://"))
        text = strchr(text, '/') + 2;

    Text host = {text, strcspn(text, "/?")};
    bool has_query = syntax_split(text_of(text + host.size), '?', &path, &query);
    match->path = path_glob(path);
    match->traits = trait_of_last_segment(glob_suffix(match->path));
    match->parameters = g_array_new(false, false, sizeof(Parameter));
    g_array_set_clear_func(match->parameters, parameter_clear);
    if (has_query)
        add_parameters(match, query);

    if (host.size > 0 && !text_is(host, "*")) {
        if (!(match->host = host_pattern_parse(host, error))) {
            g_prefix_error(error, "a path starts with \"/\"; before it, ");
            return NULL;
        }
        match->traits |= trait_of_glob(match->host->name);
    }
    return g_steal_pointer(&match);
}

void match_free(Match *match)
{
    g_clear_pointer(&match->host, host_pattern_free);
    g_clear_pointer(&match->path, glob_free);
    g_clear_pointer(&match->parameters, g_array_unref);
    g_free(match);
}

static bool has_parameter(const Subject *subject, const Parameter *wanted)
{
    Text query = subject->url->query, name, value;

    while (url_next_parameter(&query, &name, &value))
        if (glob_matches(wanted->name, glob_decode(name, true, subject->scratch)) &&
            glob_matches(wanted->value, glob_decode(value, true, subject->scratch)))
            return true;
    return false;
}

bool match_accepts(const Match *match, const Subject *subject)
{
    const Origin *origin = &subject->url->origin;

    if (!glob_matches(match->path, subject->path) ||
        (match->host && !host_pattern_matches(match->host, origin->host, origin->port)))
        return false;
    for (unsigned i = 0; i < match->parameters->len; i++)
        if (!has_parameter(subject, &g_array_index(match->parameters, Parameter, i)))
            return false;
    return true;
}

static bool demands(const Match *match, const Parameter *wanted)
{
    for (unsigned i = 0; i < match->parameters->len; i++) {
        const Parameter *own = &g_array_index(match->parameters, Parameter, i);

        if (glob_covers(wanted->name, own->name) && glob_covers(wanted->value, own->value))
            return true;
    }
    return false;
}

static bool host_covers(const HostPattern *host, const HostPattern *other)
{
    return !host || (other && (!host->port || host->port == other->port) &&
                     glob_covers(host->name, other->name));
}

bool match_covers(const Match *match, const Match *other)
{
    if (!host_covers(match->host, other->host) || !glob_covers(match->path, other->path))
        return false;
    for (unsigned i = 0; i < match->parameters->len; i++)
        if (!demands(other, &g_array_index(match->parameters, Parameter, i)))
            return false;
    return true;
}

bool match_path_is_odd(Text path)
{
    char previous = '\0';

    for (size_t i = 0; i < path.size; i++) {
        char c = path.data[i];

        if (c <= '/' && (c == '%' || (previous == '/' && c >= '.')))
            return true;
        previous = c;
    }
    return false;
}

size_t match_resolve_path(char *path, size_t size)
{
    Text segment, rest = {path + 1, size - 1};
    size_t used = 1; /* what is kept so far ends in a slash */

    for (bool more = true; more;) {
        more = syntax_split(rest, '/', &segment, &rest);
        if (text_is(segment, "..")) {
            used -= used > 1;
            while (used > 1 && path[used - 1] != '/')
                used--;
        } else if (segment.size > 0 && !text_is(segment, ".")) {
            memmove(path + used, segment.data, segment.size + more);
            used += segment.size + more;
        }
    }
    return used;
}
