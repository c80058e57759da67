/* How the kernel shares the processors among weir's threads. */
#pragma once

/* The processors that this process may use. */
int scheduler_processors(void);

/*
 * Asks that the calling thread run as soon as it wakes, in short turns. That takes no privilege and
 * gives it no larger share. Kernels before 6.12 ignore it.
 */
void scheduler_prefer_promptness(void);

/* Has the calling thread give way to the process's others when they want the same processor. */
void scheduler_give_way(void);
