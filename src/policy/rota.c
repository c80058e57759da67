#include "policy/rota.h"

#define LONG_AGO ((MonoTime){-SPAN_FOREVER.us})

Rota rota_new(void)
{
    return (Rota){.places = g_sequence_new(NULL), .last = LONG_AGO};
}

void rota_clear(Rota *rota)
{
    g_clear_pointer(&rota->places, g_sequence_free);
}

static int compare_places(const void *a, const void *b, void *unused)
{
    int64_t first = ((const RotaPlace *)a)->due.us, second = ((const RotaPlace *)b)->due.us;

    (void)unused;
    return (first > second) - (first < second);
}

void rota_enter(Rota *rota, RotaPlace *place, MonoTime due)
{
    rota_leave(place);
    place->due = due;
    place->place = g_sequence_insert_sorted(rota->places, place, compare_places, NULL);
}

void rota_leave(RotaPlace *place)
{
    g_clear_pointer(&place->place, g_sequence_remove);
}

static RotaPlace *first_place(const Rota *rota)
{
    return g_sequence_get(g_sequence_get_begin_iter(rota->places));
}

bool rota_next(const Rota *rota, MonoTime *when)
{
    if (g_sequence_is_empty(rota->places))
        return false;
    when->us = MAX(first_place(rota)->due.us, mono_add(rota->last, rota->step).us);
    return true;
}

void *rota_due(const Rota *rota, MonoTime now)
{
    MonoTime when;

    return rota_next(rota, &when) && when.us <= now.us ? first_place(rota)->owner : NULL;
}

void rota_take(Rota *rota, RotaPlace *place, MonoTime now)
{
    rota_leave(place);
    rota->last = now;
}

void rota_return(Rota *rota)
{
    rota->last = LONG_AGO;
}
