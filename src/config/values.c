#include "config/values.h"

#include "base/error.h"
#include "base/units.h"
#include "http/syntax.h"
#include "policy/condition.h"

GPtrArray *value_words(Reading *reading)
{
    static const char separators[] = ", \t";
    GPtrArray *words = pool_list(reading->pool);
    char *rest = NULL;

    for (char *word = strtok_r(pool_string(reading->pool, reading->text), separators, &rest); word;
         word = strtok_r(NULL, separators, &rest)) {
        g_string_append_printf(reading->meaning, "%s%s", words->len ? " " : "", word);
        g_ptr_array_add(words, word);
    }
    return words;
}

void value_append(Reading *reading, void *field, void *item, GDestroyNotify destroy)
{
    g_ptr_array_add(*(GPtrArray **)field, destroy ? pool_keep(reading->pool, item, destroy) : item);
}

bool read_flag(Reading *reading, void *field, GError **error)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};

    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (text_is(text_of(reading->text), words[i])) {
            *(bool *)field = i % 2;
            g_string_assign(reading->meaning, words[i % 2]);
            return true;
        }
    }
    return error_set(error, ERROR_INVALID, "expected yes or no");
}

bool read_clock(Reading *reading, void *field, GError **error)
{
    bool trusted = text_is(text_of(reading->text), "trusted");

    *(bool *)field = trusted;
    g_string_assign(reading->meaning, trusted ? "trusted" : "auto");
    return trusted || text_is(text_of(reading->text), "auto") ||
           error_set(error, ERROR_INVALID, "expected auto or trusted");
}

bool read_count(Reading *reading, void *field, GError **error)
{
    int64_t count;

    if (!syntax_parse_number(text_of(reading->text), &count) || count < 1 ||
        count > VALUE_MAX_COUNT)
        return error_set(error, ERROR_INVALID, "expected a whole number from 1 to %d",
                         VALUE_MAX_COUNT);
    *(unsigned *)field = (unsigned)count;
    return true;
}

bool read_size(Reading *reading, void *field, GError **error)
{
    if (!units_parse_size(reading->text, field, error))
        return false;
    g_string_assign(reading->meaning, units_format_size(*(int64_t *)field).text);
    return true;
}

bool read_span(Reading *reading, void *field, GError **error)
{
    if (!units_parse_span(reading->text, field, error))
        return false;
    g_string_assign(reading->meaning, units_format_span(*(Span *)field).text);
    return true;
}

bool read_positive_span(Reading *reading, void *field, GError **error)
{
    return read_span(reading, field, error) &&
           (((Span *)field)->us >= span_millis(1).us ||
            error_set(error, ERROR_INVALID, "this must be at least 1ms"));
}

bool read_open_span(Reading *reading, void *field, GError **error)
{
    if (!text_is(text_of(reading->text), "forever"))
        return read_span(reading, field, error);
    *(Span *)field = SPAN_FOREVER;
    g_string_assign(reading->meaning, "forever");
    return true;
}

bool value_is_name(const char *text)
{
    size_t size = strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "-_.");

    return g_ascii_isalnum(text[0]) && !text[size] && size <= NAME_MAX_SIZE;
}

bool read_name(Reading *reading, void *field, GError **error)
{
    if (!value_is_name(reading->text))
        return error_set(error, ERROR_INVALID,
                         "expected one name, of letters, digits, \"-\", \"_\" and \".\"");
    g_string_ascii_down(g_string_assign(reading->meaning, reading->text));
    *(char **)field = pool_string(reading->pool, reading->meaning->str);
    return true;
}

bool read_path(Reading *reading, void *field, GError **error)
{
    const char *path = reading->text, *folder = reading->folder;

    if (g_str_has_prefix(path, "~/")) {
        folder = g_environ_getenv(reading->source->environment, "HOME");
        path += strspn(path, "~/");
        if (!folder || !g_path_is_absolute(folder))
            return error_set(error, ERROR_INVALID, "\"~\" needs HOME to be set; give a full path");
    }
    *(char **)field = pool_keep(reading->pool, g_canonicalize_filename(path, folder), g_free);
    g_string_assign(reading->meaning, *(char **)field);
    return true;
}

static void add_condition(Reading *reading, void *field, Condition *condition)
{
    value_append(reading, field, condition, (GDestroyNotify)condition_free);
    g_string_assign(reading->meaning, condition_text(condition));
}

bool read_condition(Reading *reading, void *field, GError **error)
{
    Condition *condition = condition_parse(reading->text, &reading->fault, error);

    if (condition)
        add_condition(reading, field, condition);
    return condition != NULL;
}

bool read_store_if(Reading *reading, void *field, GError **error)
{
    g_autoptr(Condition) own = condition_parse(reading->text, &reading->fault, error);

    if (!own)
        return false;
    if (condition_tests_status(own)) {
        add_condition(reading, field, g_steal_pointer(&own));
        return true;
    }

    g_autofree char *text = g_strconcat(DEFAULT_STORE_IF " and ", reading->text, NULL);
    Reading whole = *reading;
    whole.text = text;
    return read_condition(&whole, field, error);
}
