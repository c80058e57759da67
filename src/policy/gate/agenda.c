/* Which gate to look at next, and which requests are owed word of a delay. */
#include "policy/gate/gates_private.h"

static int compare_wakes(gconstpointer a, gconstpointer b, gpointer unused G_GNUC_UNUSED)
{
    MonoTime first = ((const Gate *)a)->wake, second = ((const Gate *)b)->wake;

    return mono_before(second, first) - mono_before(first, second);
}

void gate_unschedule(Gates *gates, Gate *gate)
{
    g_clear_pointer(&gate->alarm, g_sequence_remove);
    if (g_steal_pointer(&gate->due_link.data))
        g_queue_unlink(&gates->due, &gate->due_link);
}

void gate_wake(Gates *gates, Gate *gate)
{
    if (gate->due_link.data || (gate->queue.length == 0 && gate->claims.length == 0))
        return;
    gate_unschedule(gates, gate);
    gate->due_link.data = gate;
    g_queue_push_tail_link(&gates->due, &gate->due_link);
}

void gate_sleep(Gates *gates, Gate *gate, MonoTime wake)
{
    gate_unschedule(gates, gate);
    gate->wake = wake;
    if (!mono_is_never(wake))
        gate->alarm = g_sequence_insert_sorted(gates->agenda, gate, compare_wakes, NULL);
}

void gates_note_delay(Gates *gates, Pass *pass)
{
    if (!pass->delay_link.data) {
        pass->delay_link.data = pass;
        g_queue_push_tail_link(&gates->delayed, &pass->delay_link);
    }
}

void gates_forget_delay(Gates *gates, Pass *pass)
{
    if (g_steal_pointer(&pass->delay_link.data))
        g_queue_unlink(&gates->delayed, &pass->delay_link);
}

void gate_announce_delay(Gates *gates, Gate *gate)
{
    g_autoptr(GPtrArray) passes = g_ptr_array_new();

    queue_list(&gate->queue, passes);
    for (guint i = 0; i < passes->len; i++)
        gates_note_delay(gates, passes->pdata[i]);
}

static Gate *first_on_agenda(const Gates *gates)
{
    if (gates->due.head)
        return gates->due.head->data;
    if (g_sequence_is_empty(gates->agenda))
        return NULL;
    return g_sequence_get(g_sequence_get_begin_iter(gates->agenda));
}

static MonoTime gate_due(const Gates *gates, const Gate *gate)
{
    if (!gate)
        return MONO_NEVER;
    return gate->alarm ? gate->wake : gates->now.mono;
}

GateEvent gates_next_event(Gates *gates)
{
    Gate *gate;

    while (!mono_before(gates->now.mono, gate_due(gates, gate = first_on_agenda(gates)))) {
        Pass *pass = gate_tend(gates, gate);

        if (pass) {
            g_queue_unlink(&gate->claims, &pass->claim_link);
            gate_unschedule(gates, gate);
            gate_wake(gates, gate);
            gates_forget_delay(gates, pass);
            pass->state = PASS_GONE;
            pass->gate = NULL;
            gates->waiting--;
            return (GateEvent){pass, true};
        }
    }

    Pass *delayed = g_queue_peek_head(&gates->delayed);
    if (delayed)
        gates_forget_delay(gates, delayed);
    return (GateEvent){delayed, false};
}

MonoTime gates_next_due(const Gates *gates)
{
    MonoTime now = gates->now.mono;
    MonoTime due = mono_min(gate_due(gates, first_on_agenda(gates)), gates_batch_due(gates));

    if (gates->delayed.head)
        return now;
    if (gates->waiting == 0)
        return due;

    /* No timer tells of a suspend, a step of the wall clock, or its becoming synchronised. */
    Span glance = span_seconds(gates->credit_due ? 1 : 30);
    return mono_min(mono_min(due, gates->next_expiry), mono_add(now, glance));
}
