/* A config as it was written: its sections, each with the values that it sets itself. */
#pragma once

#include "config/lines.h"
#include "config/table.h"

enum { CONFIG_MAX_SECTIONS = 1000 };

/* A line that sets something. */
typedef struct {
    const Setting *setting;
    const Line *line;
    const char *meaning; /* NULL if the line is at fault */
} Statement;

typedef struct Section Section;

struct Section {
    Scope scope;
    const char *name; /* NULL at the top */
    Place place;
    const Section *parent; /* what it inherits from; for a rule, its API if it names one */
    GPtrArray *statements; /* Statement */
    const Statement *firsts[SETTING_COUNT]; /* for each row of the table, or NULL */
    Values own;                             /* only the fields that statements name */
    const Rule *rule;                       /* once built */
};

struct Draft {
    const Section *top; /* the options, then by `parent` the file's top level and the defaults */
    GPtrArray *apis, *rules; /* Section, in order; the rules of presets come last */
};

/* The pool owns the result, which is whole even if mistakes were reported. */
Draft *draft_read(const ConfigSource *source, Pool *pool, Report *report);

/* Reads no other setting, and so needs none of their variables. NULL if it is not set. */
const char *draft_read_state(const ConfigSource *source, Pool *pool, Report *report);

/* The top, the APIs and the rules. */
GPtrArray *draft_sections(const Draft *draft);

/* The section's own first line for a setting, or NULL. */
const Statement *section_statement(const Section *section, const char *setting);

/* `rule` if it sets this, or else the nearest of `base` and its parents that does. */
const Section *section_setting(const Section *rule, const Section *base, const char *setting);

/* The place of the value in force, by the same search. It must be set somewhere. */
Place section_place(const Section *rule, const Section *base, const char *setting);

/* The values in force in a section. */
Values section_values(const Section *section);

/* Lays the section's own values over inherited ones. */
void section_apply(const Section *section, Values *values);
