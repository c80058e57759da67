#include "config/lines.h"

#include "base/error.h"
#include "http/syntax.h"

#define NO_BREAK_SPACE "\u00a0"
#define BYTE_ORDER_MARK "\ufeff"

typedef struct {
    const char *start; /* of the line in hand */
    Place place;
    Pool *pool;
    Report *report;
} Reader;

static Place place_of(const Reader *reader, const char *at)
{
    Place place = reader->place;

    place.column = 1;
    for (const char *c = reader->start; c < at; c++)
        place.column += (*c & 0xc0) != 0x80;
    return place;
}

static char *keep(const Reader *reader, Text text)
{
    return pool_keep(reader->pool, g_strndup(text.data, text.size), g_free);
}

static Line *line_new(const Reader *reader, Text name, Text value)
{
    Line *line = pool_zeroed(reader->pool, sizeof(Line));
    char *lower = pool_keep(reader->pool, g_ascii_strdown(name.data, (gssize)name.size), g_free);

    *line = (Line){.name = g_strdelimit(lower, "_", '-'),
                   .value = keep(reader, value),
                   .name_at = place_of(reader, name.data),
                   .value_at = place_of(reader, value.data)};
    return line;
}

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t");
}

static bool is_over(const char *text)
{
    text = skip_blanks(text);
    return *text == '\0' || *text == '#';
}

static const char *closing_quote(const char *open)
{
    for (const char *c = open + 1; *c; c++) {
        if (*c == *open)
            return c;
        c += *open == '"' && c[0] == '\\' && c[1];
    }
    return NULL;
}

/* Within outer double quotes, \" is a quote and \\ a backslash. */
static const char *unescape(const Reader *reader, const char *value)
{
    char *plain = pool_string(reader->pool, value), *out = plain;

    for (; *value; value++) {
        value += value[0] == '\\' && (value[1] == '"' || value[1] == '\\');
        *out++ = *value;
    }
    *out = '\0';
    return plain;
}

static Line *fail(const Reader *reader, const char *at, const char *message)
{
    report_add(reader->report, place_of(reader, at), "%s", message);
    return NULL;
}

static Line *read_value(const Reader *reader, Text name, const char *value)
{
    static const char unclosed[] = "this quote is never closed";
    const char *end = value;

    if (*value == '"' || *value == '\'') {
        if (!(end = closing_quote(value)))
            return fail(reader, value, unclosed);
        if (!is_over(end + 1))
            return fail(reader, end + 1, "text follows the closing quote; quote all of the value");

        Line *line = line_new(reader, name, (Text){value + 1, (size_t)(end - value - 1)});
        if (*value == '"')
            line->value = unescape(reader, line->value);
        return line;
    }
    if (g_str_has_prefix(value, "\u201c") || g_str_has_prefix(value, "\u2018"))
        return fail(reader, value, "this is a curly quote; use a straight one");

    for (; *end && !(*end == '#' && g_ascii_isspace(end[-1])); end++) {
        const char *open = end;

        if (*open == '"' && !(end = closing_quote(open)))
            return fail(reader, open, unclosed);
    }
    return line_new(reader, name, syntax_trim((Text){value, (size_t)(end - value)}));
}

/* Always gives a Line, so that the settings below it do not land in the section above. */
static Line *read_heading(const Reader *reader, const char *open)
{
    const char *close = strchr(open, ']'), *kind = skip_blanks(open + 1);
    Text word = {kind, 0}, name = {kind, 0};

    if (close && is_over(close + 1)) {
        word.size = strcspn(kind, " \t]");
        name = (Text){kind + word.size, (size_t)(close - kind) - word.size};
    }

    Line *line = line_new(reader, word, syntax_unquote(syntax_trim(name)));
    line->is_heading = true;
    return line;
}

static Line *read_line(Reader *reader, Text raw)
{
    g_autoptr(GString) text = g_string_new_len(raw.data, (gssize)MIN(raw.size, CONFIG_MAX_LINE));

    /* Text copied from a web page is laced with these. */
    g_string_replace(text, NO_BREAK_SPACE, " ", 0);
    reader->start = text->str;

    const char *first = skip_blanks(text->str);
    if (raw.size > CONFIG_MAX_LINE) {
        report_add(reader->report, place_of(reader, first), "the line is longer than %d bytes",
                   CONFIG_MAX_LINE);
        return NULL;
    }
    if (is_over(first) || *first == ';')
        return NULL;
    if (*first == '[')
        return read_heading(reader, first);

    const char *equals = first + strcspn(first, "=:#");
    if (*equals != '=')
        return fail(reader, first, "expected \"setting = value\", [api NAME] or [rule NAME]");
    return read_value(reader, syntax_trim((Text){first, (size_t)(equals - first)}),
                      skip_blanks(equals + 1));
}

/* Takes a line off the front of `rest`, be its end LF, CRLF or CR. */
static Text next_line(Text *rest)
{
    Text line = {rest->data, 0};

    while (line.size < rest->size && line.data[line.size] != '\n' && line.data[line.size] != '\r')
        line.size++;

    Text end = {line.data + line.size, rest->size - line.size};
    size_t skipped = syntax_has_prefix(end, "\r\n") ? 2 : MIN(end.size, 1);
    *rest = (Text){end.data + skipped, end.size - skipped};
    return line;
}

GPtrArray *lines_read(const char *file, Text text, Pool *pool, Report *report)
{
    Reader reader = {.place = {.file = file}, .pool = pool, .report = report};
    GPtrArray *lines = pool_list(pool);

    if (text.size > CONFIG_MAX_SIZE) {
        report_add(report, reader.place, "the file is larger than %d bytes", CONFIG_MAX_SIZE);
        return lines;
    }
    if (text.size > 0 && memchr(text.data, '\0', text.size)) {
        report_add(report, reader.place,
                   "the file has NUL bytes, as UTF-16 does; save it as UTF-8");
        return lines;
    }
    if (syntax_has_prefix(text, BYTE_ORDER_MARK))
        text = (Text){text.data + strlen(BYTE_ORDER_MARK), text.size - strlen(BYTE_ORDER_MARK)};
    while (text.size > 0) {
        reader.place.line++;

        Line *line = read_line(&reader, next_line(&text));
        if (line)
            g_ptr_array_add(lines, line);
    }
    return lines;
}

Line *lines_read_option(const char *option, const char *text, Pool *pool, Report *report)
{
    Reader reader = {text, {.file = option}, pool, report};
    Text name, value;

    if (!syntax_split(text_of(text), '=', &name, &value))
        return fail(&reader, text, "expected SETTING=VALUE");
    return line_new(&reader, syntax_trim(name), syntax_trim(value));
}

/* `cursor` is on "${". */
static bool append_variable(GString *out, const char **cursor, char **environment,
                            const char *stand_in, GError **error)
{
    const char *start = *cursor + 2;
    size_t size = strspn(start, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_");

    if (size == 0 || start[size] != '}')
        return error_set(error, ERROR_INVALID,
                         "expected ${NAME}, of letters, digits and \"_\"; $${ is a plain ${");

    g_autofree char *name = g_strndup(start, size);
    const char *found = g_environ_getenv(environment, name);
    g_autofree char *value = g_strdup(found ? found : stand_in);
    if (!value || !*g_strstrip(value))
        return error_set(error, ERROR_INVALID, "the environment variable %s is %s", name,
                         value ? "empty" : "not set");
    g_string_append(out, value);
    *cursor = start + size + 1;
    return true;
}

char *lines_expand(const char *value, char **environment, const char *stand_in, size_t *fault,
                   GError **error)
{
    g_autoptr(GString) out = g_string_new(NULL);

    for (const char *cursor = value; *cursor;) {
        if (g_str_has_prefix(cursor, "$${")) {
            g_string_append(out, "${");
            cursor += 3;
        } else if (!g_str_has_prefix(cursor, "${")) {
            g_string_append_c(out, *cursor++);
        } else if (!append_variable(out, &cursor, environment, stand_in, error)) {
            *fault = (size_t)(cursor - value);
            return NULL;
        }
    }
    return g_string_free(g_steal_pointer(&out), false);
}
