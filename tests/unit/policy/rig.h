/* Gates on a real ledger in a temporary folder, with a clock that moves only when it is told to. */
#pragma once

#include "../config/configs.h"
#include "../http/messages.h"
#include "policy/gate/gates.h"
#include "store/ledger.h"

#include <glib/gstdio.h>

typedef struct {
    Pass pass;
    Request *request;
    bool waiting, gone;
    MonoTime gone_at;
    int delays;
} Call;

typedef struct {
    char *state;
    Config *config;
    Reading now;
    Gates *gates; /* NULL while stopped */
    Ledger *ledger;
    GPtrArray *calls;
    Span commit_time;
} Rig;

/* All that has been logged since the rig was made. */
static inline GString *rig_log(void)
{
    static GString *log;

    return log = log ? log : g_string_new(NULL);
}

static inline void rig_notice(const char *text)
{
    g_string_append_printf(rig_log(), "%s\n", text);
}

static inline WallTime utc(const char *text)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, NULL);

    return (WallTime){span_seconds(g_date_time_to_unix(time)).us};
}

static inline void rig_exchange(Rig *rig, const Batch *batch)
{
    g_auto(Receipt) receipt;

    ledger_exchange(rig->ledger, batch, &receipt, NULL);
    rig->now.mono = mono_add(rig->now.mono, rig->commit_time);
    rig->now.wall = wall_add(rig->now.wall, rig->commit_time);
    gates_set_time(rig->gates, &rig->now);
    gates_settle(rig->gates, &receipt);
}

static inline void rig_take_events(Rig *rig)
{
    gates_set_time(rig->gates, &rig->now);
    for (GateEvent event; (event = gates_next_event(rig->gates)).pass;) {
        Call *call = (Call *)event.pass;

        call->gone = event.go;
        call->waiting = !event.go;
        call->gone_at = rig->now.mono;
        call->delays += !event.go;
    }
}

/* Does all that is due. Only commits take any time. */
static inline void rig_work(Rig *rig)
{
    for (;;) {
        g_auto(Batch) batch = {0};

        rig_take_events(rig);
        if (!gates_take_batch(rig->gates, &batch))
            return;
        rig_exchange(rig, &batch);
    }
}

static inline void rig_start(Rig *rig)
{
    static uint64_t runs;

    rig->ledger = ledger_new_stored(rig->state, NULL, false, rig_notice, NULL);
    rig->gates = gates_new(&(GatesSetup){++runs << 40, .notice = rig_notice}, rig->config->rulebook,
                           rig->config->clock_trusted, &rig->now);
    rig_exchange(rig, &(Batch){0});
    rig_work(rig);
}

static inline void call_free(gpointer call)
{
    request_free(((Call *)call)->request);
    g_free(call);
}

static inline Rig *rig_new(const char *config)
{
    Rig *rig = g_new(Rig, 1);

    *rig = (Rig){g_dir_make_tmp("weir-gates-XXXXXX", NULL),
                 config_from(config),
                 {1, {span_hours(1).us}, SPAN_ZERO, utc("2027-03-10T09:00:00Z"), SPAN_FOREVER},
                 .calls = g_ptr_array_new_with_free_func(call_free)};
    g_string_truncate(rig_log(), 0);
    rig_start(rig);
    return rig;
}

static inline void rig_cancel(Rig *rig, Call *call)
{
    gates_cancel(rig->gates, &call->pass);
    call->waiting = false;
}

/* Nothing more is written. */
static inline void rig_kill(Rig *rig)
{
    for (guint i = 0; i < rig->calls->len; i++)
        if (((Call *)rig->calls->pdata[i])->waiting)
            rig_cancel(rig, rig->calls->pdata[i]);
    g_clear_pointer(&rig->gates, gates_free);
    g_clear_pointer(&rig->ledger, ledger_free);
}

static inline void rig_stop(Rig *rig)
{
    gates_leave(rig->gates);
    rig_work(rig);
    rig_kill(rig);
}

static inline void rig_free(Rig *rig)
{
    if (rig->gates)
        rig_kill(rig);

    g_autoptr(GDir) folder = g_dir_open(rig->state, 0, NULL);
    for (const char *name; (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(rig->state, name, NULL);

        g_remove(path);
    }
    g_rmdir(rig->state);
    g_free(rig->state);
    g_ptr_array_unref(rig->calls);
    config_unref(rig->config);
    g_free(rig);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rig, rig_free)

/* As if the process slept through it, whatever was due. */
static inline void rig_skip(Rig *rig, Span span)
{
    rig->now.mono = mono_add(rig->now.mono, span);
    rig->now.wall = wall_add(rig->now.wall, span);
    if (rig->gates)
        rig_work(rig);
}

/* Wakes each time that the gates ask to be woken. */
static inline void rig_wait(Rig *rig, Span span)
{
    MonoTime end = mono_add(rig->now.mono, span);

    while (mono_before(rig->now.mono, end))
        rig_skip(rig, mono_since(mono_min(end, gates_next_due(rig->gates)), rig->now.mono));
}

static inline void rig_reboot(Rig *rig, Span off)
{
    rig->now.boot++;
    rig->now.mono.us = span_seconds(20).us;
    rig->now.wall = wall_add(rig->now.wall, off);
}

static inline void rig_reload(Rig *rig, const char *text)
{
    g_autoptr(Config) old = rig->config;

    rig->config = config_from(text);
    gates_reload(rig->gates, rig->config->rulebook, rig->config->clock_trusted);
    rig_work(rig);
}

/* Queues a request, and leaves the gates to be worked. */
static inline Call *rig_enqueue(Rig *rig, const char *url, const char *headers, bool background)
{
    g_auto(Fields) fields = fields_from(headers);
    Call *call = g_new0(Call, 1);

    call->request = request_new("GET", url, &fields, NULL);
    call->waiting = true;
    g_ptr_array_add(rig->calls, call);
    gates_enqueue(rig->gates, &call->pass, call->request, background);
    return call;
}

static inline Call *rig_ask(Rig *rig, const char *url)
{
    Call *call = rig_enqueue(rig, url, "", false);

    rig_work(rig);
    return call;
}

static inline void rig_end(Rig *rig, Call *call, Ending ending)
{
    g_assert_true(call->gone);
    gates_end(rig->gates, &call->pass, ending);
    rig_work(rig);
}

/* Returns whether the answer was taken for a refusal. */
static inline bool rig_answer(Rig *rig, Call *call, int status, const char *headers)
{
    g_auto(Fields) fields = fields_from(headers);

    g_assert_true(call->gone);

    bool refused = gates_observe(rig->gates, &call->pass, status, &fields, REBUKE_NONE);
    rig_end(rig, call, ENDING_ANSWERED);
    return refused;
}

/* A request that goes, and is answered, at once. */
static inline void rig_send(Rig *rig, const char *url)
{
    rig_answer(rig, rig_ask(rig, url), 200, "");
}

static inline Turn rig_turn(Rig *rig, const char *url)
{
    g_autoptr(Request) request = request_new("GET", url, &(Fields){0}, NULL);

    return gates_forecast(rig->gates, request);
}

static inline bool rig_explains(Rig *rig, const char *url, const char *part)
{
    g_autoptr(Request) request = request_new("GET", url, &(Fields){0}, NULL);
    g_autofree char *text = gates_explain(rig->gates, request);

    g_test_message("%s", text);
    return strstr(text, part) != NULL;
}

/* The wait is in milliseconds, and so shows the 0.1% that is added to every span. */
#define assert_turn(rig, url, expected_kind, milliseconds)                    \
    G_STMT_START                                                              \
    {                                                                         \
        Turn turn_ = rig_turn(rig, url);                                      \
        g_assert_cmpstr(turn_name(turn_.kind), ==, turn_name(expected_kind)); \
        g_assert_cmpint(turn_.wait.us / 1000, ==, milliseconds);              \
    }                                                                         \
    G_STMT_END
