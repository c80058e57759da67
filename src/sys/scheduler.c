#include "sys/scheduler.h"

#include <sched.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SHORTEST_SLICE_NS = 100000, RESET_ON_FORK = 1, NICENESS = 10 };

/* sched_setattr(2), which glibc wraps only from 2.41. */
typedef struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
} Attributes;

int scheduler_processors(void)
{
    cpu_set_t allowed;

    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
}

void scheduler_prefer_promptness(void)
{
    Attributes attributes = {0};

    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.runtime = SHORTEST_SLICE_NS;
    attributes.flags |= RESET_ON_FORK; /* the threads that it starts do bulk work */
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

/* On Linux a nice value belongs to one thread. */
void scheduler_give_way(void)
{
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICENESS);
}
