#include "config/draft.h"

#include "base/spelling.h"
#include "config/statement.h"
#include "config/values.h"

const Statement *section_statement(const Section *section, const char *setting)
{
    return section->firsts[setting_find(setting) - setting_table];
}

const Section *section_setting(const Section *rule, const Section *base, const char *setting)
{
    if (rule && section_statement(rule, setting))
        return rule;
    while (base && !section_statement(base, setting))
        base = base->parent;
    return base;
}

Place section_place(const Section *rule, const Section *base, const char *setting)
{
    return section_statement(section_setting(rule, base, setting), setting)->line->value_at;
}

void section_apply(const Section *section, Values *values)
{
    for (const Setting *setting = setting_table; setting->name; setting++)
        if (section->firsts[setting - setting_table])
            memcpy(setting_field(setting, values), (const char *)&section->own + setting->offset,
                   setting->size);
}

Values section_values(const Section *section)
{
    if (!section->parent)
        return section->own;

    Values values = section_values(section->parent);
    section_apply(section, &values);
    return values;
}

static Section *section_new(Pool *pool, Scope scope, const Section *parent)
{
    Section *section = pool_zeroed(pool, sizeof(Section));

    section->scope = scope;
    section->parent = parent;
    section->statements = pool_list(pool);
    return section;
}

static Section *read_defaults(const Context *context)
{
    Section *section = section_new(context->pool, AT_TOP, NULL);

    for (const Setting *setting = setting_table; setting->name; setting++) {
        Line *line = pool_zeroed(context->pool, sizeof(Line));

        *line =
            (Line){false, setting->name, setting->fallback, {"default", 0, 0}, {"default", 0, 0}};
        if (setting->flags & LIST)
            *(GPtrArray **)setting_field(setting, &section->own) = pool_list(context->pool);
        if (setting->fallback)
            statement_add(context, section, setting, line);
    }
    section->own.config.state = pool_string(context->pool, context->source->default_state);
    section->own.zone = pool_keep(context->pool, g_time_zone_ref(context->source->local_zone),
                                  (GDestroyNotify)g_time_zone_unref);
    return section;
}

/* As is usual for options, the last of them wins. */
static void read_options(Context context, Section *section, const char *only)
{
    context.folder = context.source->working_folder;
    for (char **option = context.source->overrides; option && *option; option++) {
        const Line *line = lines_read_option("command line", *option, context.pool, context.report);
        const Setting *setting = line ? setting_find(line->name) : NULL;

        if (setting && !(setting->flags & REPEATABLE) && section_statement(section, line->name)) {
            g_ptr_array_remove(section->statements, (void *)section_statement(section, line->name));
            section->firsts[setting - setting_table] = NULL;
            memset(setting_field(setting, &section->own), 0, setting->size);
        }
        if (line && (!only || g_str_equal(line->name, only)))
            statement_read(&context, section, line);
    }
}

static const Section *find_section(const GPtrArray *sections, const char *name)
{
    for (unsigned i = 0; i < sections->len; i++) {
        const Section *section = sections->pdata[i];

        if (g_str_equal(section->name, name))
            return section;
    }
    return NULL;
}

/* NULL if the heading is at fault. */
static Section *open_section(const Context *context, Draft *draft, const Line *line,
                             const char *prefix)
{
    bool is_api = g_str_equal(line->name, "api");
    GPtrArray *peers = is_api ? draft->apis : draft->rules;
    g_autofree char *lower = g_ascii_strdown(line->value, -1);
    g_autofree char *name = g_strconcat(prefix, lower, NULL);
    const Section *twin = find_section(peers, name);

    if (!is_api && !g_str_equal(line->name, "rule")) {
        report_add(context->report, line->name_at, "expected [api NAME] or [rule NAME]");
    } else if (!value_is_name(line->value)) {
        report_add(context->report, line->value_at,
                   "expected a name for the section, of up to %d letters, digits, \"-\", \"_\" "
                   "and \".\"",
                   NAME_MAX_SIZE);
    } else if (twin) {
        report_add(context->report, line->value_at,
                   "[%s %s] is already on line %u; merge the two, or rename one", line->name, name,
                   twin->place.line);
    } else if (draft->apis->len + draft->rules->len == CONFIG_MAX_SECTIONS) {
        report_add(context->report, line->name_at, "a config holds at most %d sections",
                   CONFIG_MAX_SECTIONS);
    } else {
        Section *section = section_new(context->pool, is_api ? AT_API : AT_RULE, NULL);

        section->name = pool_string(context->pool, name);
        section->place = line->name_at;
        section->parent = is_api ? draft->top : NULL;
        g_ptr_array_add(peers, section);
        return section;
    }
    return NULL;
}

static const GPtrArray *open_file(Context *context, const char *path, Text text)
{
    g_autofree char *whole = g_canonicalize_filename(path, context->source->working_folder);

    context->folder = pool_keep(context->pool, g_path_get_dirname(whole), g_free);
    return lines_read(pool_string(context->pool, path), text, context->pool, context->report);
}

static void read_file(Context context, Draft *draft, Section *section)
{
    const GPtrArray *lines = open_file(&context, context.source->path, context.source->text);

    for (unsigned i = 0; i < lines->len; i++) {
        const Line *line = lines->pdata[i];

        if (line->is_heading)
            section = open_section(&context, draft, line, "");
        else if (section)
            statement_read(&context, section, line);
    }
}

/* A `header` or `query` overrides only the preset's of that name: the others may be required. */
static bool overrides(const Line *own, const Line *preset)
{
    size_t size = strcspn(own->value, ":= \t");

    if (!g_str_equal(own->name, preset->name))
        return false;
    if ((!g_str_equal(own->name, "header") && !g_str_equal(own->name, "query")) ||
        text_is(text_of(own->value), "none"))
        return true;
    return size == strcspn(preset->value, ":= \t") &&
           g_ascii_strncasecmp(own->value, preset->value, size) == 0;
}

static bool is_overridden(const Section *api, unsigned own_count, const Line *line)
{
    for (unsigned i = 0; i < own_count; i++)
        if (overrides(((const Statement *)api->statements->pdata[i])->line, line))
            return true;
    return false;
}

/* A preset's one [api] fills in what `api` leaves unset, and its rules become rules of `api`. */
static void merge_preset(const Context *context, Draft *draft, Section *api, const GPtrArray *lines)
{
    g_autofree char *prefix = g_strconcat(api->name, "/", NULL);
    unsigned own_count = api->statements->len;
    Section *section = api;

    for (unsigned i = 0; i < lines->len; i++) {
        const Line *line = lines->pdata[i];

        if ((i == 0) != (line->is_heading && g_str_equal(line->name, "api"))) {
            report_add(context->report, line->name_at,
                       "a preset is one [api] section, followed by its rules");
            return;
        }
        if (line->is_heading && i > 0 && (section = open_section(context, draft, line, prefix)))
            section->parent = api;
        if (!line->is_heading && section &&
            (section != api || !is_overridden(api, own_count, line)))
            statement_read(context, section, line);
    }
}

static void read_preset(Context context, Draft *draft, Section *api)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *path = NULL;
    g_autoptr(GBytes) bytes =
        context.source->read_preset(context.source, api->own.preset, &path, &error);
    Text text;

    if (!bytes) {
        report_add(context.report, section_place(NULL, api, "preset"), "%s", error->message);
        return;
    }
    text.data = g_bytes_get_data(bytes, &text.size);

    const GPtrArray *lines = open_file(&context, path, text);
    merge_preset(&context, draft, api, lines);
}

static void bind_rule(const Context *context, const Draft *draft, Section *rule)
{
    const char *name = rule->own.api;
    Spelling spelling = {.typed = name};

    if (!name || (rule->parent = find_section(draft->apis, name)))
        return;
    for (unsigned i = 0; i < draft->apis->len; i++)
        spelling_offer(&spelling, ((const Section *)draft->apis->pdata[i])->name);

    const char *shown = section_statement(rule, "api")->line->value;
    if (spelling.best)
        report_add(context->report, section_place(rule, NULL, "api"),
                   "there is no [api %s]; did you mean \"%s\"?", shown, spelling.best);
    else
        report_add(context->report, section_place(rule, NULL, "api"),
                   "there is no [api %s]; add that section, with its url", shown);
}

Draft *draft_read(const ConfigSource *source, Pool *pool, Report *report)
{
    Context context = {source, source->working_folder, pool, report};
    Section *file = section_new(pool, AT_TOP, read_defaults(&context));
    Section *options = section_new(pool, AT_TOP, file);
    Draft *draft = pool_zeroed(pool, sizeof(Draft));

    *draft = (Draft){options, pool_list(pool), pool_list(pool)};
    read_options(context, options, NULL);
    if (source->path)
        read_file(context, draft, file);
    for (unsigned i = 0; i < draft->rules->len; i++)
        bind_rule(&context, draft, draft->rules->pdata[i]);
    for (unsigned i = 0; i < draft->apis->len; i++) {
        Section *api = draft->apis->pdata[i];

        if (api->own.preset)
            read_preset(context, draft, api);
    }
    return draft;
}

/* A line that cannot be read may be the one that sets it, so that is reported all the same. */
static void read_file_state(Context context, Section *section)
{
    g_auto(Report) malformed = {0};
    Report *report = context.report;

    context.report = &malformed;
    const GPtrArray *lines = open_file(&context, context.source->path, context.source->text);
    context.report = report;

    for (unsigned i = 0; i < lines->len; i++) {
        const Line *line = lines->pdata[i];

        if (!line->is_heading && g_str_equal(line->name, "state"))
            statement_read(&context, section, line);
    }
    if (!section->own.config.state && malformed.count > 0)
        open_file(&context, context.source->path, context.source->text);
}

const char *draft_read_state(const ConfigSource *source, Pool *pool, Report *report)
{
    Context context = {source, source->working_folder, pool, report};
    Section *section = section_new(pool, AT_TOP, NULL);

    read_options(context, section, "state");
    if (!section->own.config.state && source->path)
        read_file_state(context, section);
    return section->own.config.state;
}

GPtrArray *draft_sections(const Draft *draft)
{
    GPtrArray *sections = g_ptr_array_new();

    g_ptr_array_add(sections, (void *)draft->top);
    g_ptr_array_extend(sections, draft->apis, NULL, NULL);
    g_ptr_array_extend(sections, draft->rules, NULL, NULL);
    return sections;
}
