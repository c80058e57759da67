#include "sys/clock.h"

#include "base/digest.h"

#include <time.h>

static int64_t read_clock(clockid_t id)
{
    struct timespec now;

    clock_gettime(id, &now);
    return now.tv_sec * INT64_C(1000000) + now.tv_nsec / 1000;
}

/* A time namespace keeps the boot id but shifts the clocks, so it counts as another boot. */
static gpointer identify_boot(gpointer identity)
{
    g_autofree char *id = NULL, *offsets = NULL;
    Hasher hasher;

    if (!g_file_get_contents("/proc/sys/kernel/random/boot_id", &id, NULL, NULL))
        id = g_uuid_string_random();
    hasher_start(&hasher, NULL);
    hasher_add_part(&hasher, text_of(id));
    if (g_file_get_contents("/proc/self/timens_offsets", &offsets, NULL, NULL))
        hasher_add_part(&hasher, text_of(offsets));
    Digest digest = hasher_finish(&hasher);
    return memcpy(identity, digest.bytes, sizeof(uint64_t));
}

static uint64_t boot_identity(void)
{
    static GOnce once = G_ONCE_INIT;
    static uint64_t identity;

    return *(uint64_t *)g_once(&once, identify_boot, &identity);
}

MonoTime clock_mono(void)
{
    return (MonoTime){read_clock(CLOCK_MONOTONIC_RAW)};
}

WallTime clock_wall(void)
{
    return (WallTime){read_clock(CLOCK_REALTIME)};
}

Moment clock_moment(void)
{
    return (Moment){clock_wall(), {read_clock(CLOCK_BOOTTIME)}, boot_identity()};
}
