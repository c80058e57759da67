#include "store/courier.h"

struct Courier {
    Loop *loop; /* NULL once dismissed */
};

typedef struct {
    Courier *courier;
    LoopCall call;
    void *data;
    GDestroyNotify release;
} Parcel;

Courier *courier_new(Loop *loop)
{
    return g_atomic_rc_box_dup(sizeof(Courier), &(Courier){loop});
}

void courier_dismiss(Courier *courier)
{
    courier->loop = NULL;
    g_atomic_rc_box_release(courier);
}

static void deliver(void *data)
{
    g_autofree Parcel *parcel = data;

    if (parcel->courier->loop)
        parcel->call(parcel->data);
    if (parcel->release)
        parcel->release(parcel->data);
    g_atomic_rc_box_release(parcel->courier);
}

void courier_post(Courier *courier, LoopCall call, void *data, GDestroyNotify release)
{
    Parcel parcel = {g_atomic_rc_box_acquire(courier), call, data, release};

    loop_post(courier->loop, deliver, g_memdup2(&parcel, sizeof parcel));
}
