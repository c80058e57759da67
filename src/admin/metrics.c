#include "admin/metrics.h"

#include "base/counters.h"

#include <stdbool.h>

/* A gauge is read from `member` of the status, of its object `within`, or of each gate or quota. */
typedef struct {
    const char *name, *within, *member, *help;
} Gauge;

static const Gauge proxy_gauges[] = {
    {"weir_uptime_seconds", NULL, "uptime", "Time since the proxy started."},
    {"weir_waiting_requests", NULL, "waiting", "Requests that have no answer yet."},
    {"weir_ledger_trouble", NULL, "trouble", "1 while the ledger cannot be read or written."},
    {"weir_disk_copies", "disk", "copies", "Copies in the state folder."},
    {"weir_disk_bytes", "disk", "bytes", "Size of the copies in the state folder."},
    {"weir_memory_copies", "memory", "copies", "Copies in memory."},
    {"weir_memory_bytes", "memory", "bytes", "Size of the copies in memory."},
    {"weir_omitted_gates", "omitted", "gates", "Gates that are too many to have metrics."},
};

static const Gauge gate_gauges[] = {
    {"weir_gate_wait_seconds", NULL, "wait", "Least time until a new request could be sent."},
    {"weir_gate_queued_requests", NULL, "queued", "Requests waiting for their turn."},
    {"weir_gate_in_flight_requests", NULL, "in_flight", "Requests sent and not yet answered."},
    {"weir_gate_holds", NULL, "holds", "Holds in force, from a refusal or `weir hold`."},
};

static const Gauge quota_gauges[] = {
    {"weir_quota_used_calls", NULL, "used", "Calls that count against a quota now."},
    {"weir_quota_limit_calls", NULL, "limit", "Calls that a quota allows."},
};

static void declare(GString *text, const char *name, const char *type, const char *help)
{
    g_string_append_printf(text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void append_label(GString *text, const char *name, const char *value)
{
    g_string_append_printf(text, "%s%s=\"", text->len > 0 ? "," : "", name);
    for (const char *at = value ? value : ""; *at; at++) {
        if (*at == '\\' || *at == '"' || *at == '\n')
            g_string_append_c(text, '\\');
        g_string_append_c(text, *at == '\n' ? 'n' : *at);
    }
    g_string_append_c(text, '"');
}

/* A list counts as its length, a message as 1, and a wait that has no end as infinity. */
static void append_value(GString *text, const Gauge *gauge, const json_t *object)
{
    const json_t *value = json_object_get(
        gauge->within ? json_object_get(object, gauge->within) : object, gauge->member);

    if (json_is_null(value) && g_str_has_suffix(gauge->name, "_seconds"))
        g_string_append(text, " +Inf\n");
    else if (json_is_number(value))
        g_string_append_printf(text, " %.15g\n", json_number_value(value));
    else
        g_string_append_printf(text, " %zu\n", json_is_string(value) ? 1 : json_array_size(value));
}

static void append_counters(GString *text, const json_t *counters)
{
    for (Counter counter = 0; counter < COUNTER_COUNT; counter++) {
        g_autofree char *name = g_strdup_printf("weir_%s_total", counter_name(counter));

        declare(text, name, "counter", counter_help(counter));
        g_string_append_printf(text, "%s %lld\n", name,
                               json_get_integer(counters, counter_name(counter)));
    }
}

/* Adds `object` under its labels. Of quotas written twice, which count alike, one is kept. */
static void add_series(json_t *series, const json_t *gate, json_t *object)
{
    g_autoptr(GString) labels = g_string_new("");

    /* An API may have the name of a host, so the two are kept apart. */
    append_label(labels, "gate", json_get_text(gate, "name"));
    append_label(labels, "kind", json_is_true(json_object_get(gate, "api")) ? "api" : "host");
    if (object != gate) {
        append_label(labels, "rule", json_get_text(object, "rule"));
        append_label(labels, "quota", json_get_text(object, "quota"));
    }
    json_object_set(series, labels->str, object);
}

static void append_series(GString *text, const Gauge *gauge, json_t *series)
{
    const char *labels = NULL;
    json_t *object = NULL;

    declare(text, gauge->name, "gauge", gauge->help);
    json_object_foreach(series, labels, object)
    {
        g_string_append_printf(text, "%s{%s}", gauge->name, labels);
        append_value(text, gauge, object);
    }
}

static void append_gates(GString *text, const json_t *list)
{
    g_autoptr(json_t) gates = json_object();
    g_autoptr(json_t) quotas = json_object();

    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *gate = json_array_get(list, i);
        const json_t *own = json_object_get(gate, "quotas");

        add_series(gates, gate, gate);
        for (size_t j = 0; j < json_array_size(own); j++)
            add_series(quotas, gate, json_array_get(own, j));
    }
    for (size_t i = 0; i < G_N_ELEMENTS(gate_gauges); i++)
        append_series(text, &gate_gauges[i], gates);
    for (size_t i = 0; i < G_N_ELEMENTS(quota_gauges); i++)
        append_series(text, &quota_gauges[i], quotas);
}

char *metrics_format(const json_t *status)
{
    GString *text = g_string_new("");

    declare(text, "weir_build_info", "gauge", "Always 1; the label has the version.");
    g_string_append(text, "weir_build_info{version=\"" PACKAGE_VERSION "\"} 1\n");
    append_counters(text, json_object_get(status, "counters"));
    for (size_t i = 0; i < G_N_ELEMENTS(proxy_gauges); i++) {
        declare(text, proxy_gauges[i].name, "gauge", proxy_gauges[i].help);
        g_string_append(text, proxy_gauges[i].name);
        append_value(text, &proxy_gauges[i], status);
    }
    append_gates(text, json_object_get(status, "gates"));
    return g_string_free(text, false);
}
