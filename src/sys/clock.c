#include "sys/clock.h"

#include "base/digest.h"

#include <stdlib.h>
#include <sys/timex.h>
#include <time.h>

enum { DRIFT_ALLOWED_US = 1000 };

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

static Span wall_error(void)
{
    struct timex status = {0};
    int state = adjtimex(&status);

    if (state < 0 || state == TIME_ERROR)
        return SPAN_FOREVER;
    /* The kernel's figure grows by 500 us a second, and a kept one is allowed to drift. */
    return (Span){status.maxerror + 2 * DRIFT_ALLOWED_US};
}

/* The two clocks differ only by the time asleep, unless this thread is preempted in between. */
static Span time_asleep(void)
{
    for (;;) {
        int64_t before = read_clock(CLOCK_MONOTONIC), uptime = read_clock(CLOCK_BOOTTIME);

        if (read_clock(CLOCK_MONOTONIC) - before < span_millis(100).us)
            return (Span){uptime - before};
    }
}

Reading clock_reading(void)
{
    static _Thread_local Reading asked;
    Reading now = asked;

    now.wall = clock_wall();
    now.mono = clock_mono();
    if (asked.boot == 0 || mono_since(now.mono, asked.mono).us > span_seconds(1).us ||
        llabs(reading_offset(&now).us - reading_offset(&asked).us) > DRIFT_ALLOWED_US) {
        now.boot = boot_identity();
        now.error = wall_error();
        now.slept = time_asleep();
        now.wall = clock_wall(); /* again, in case a step has just set it right */
        now.mono = clock_mono();
        asked = now;
    }
    return now;
}
