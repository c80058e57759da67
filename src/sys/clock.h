/* The only reader of the system's clocks. */
#pragma once

#include "base/reading.h"

MonoTime clock_mono(void);
WallTime clock_wall(void);

/* Makes no system call after the first use. */
Moment clock_moment(void);

/* Asks the kernel about synchronisation once a second, and whenever the wall clock has moved. */
Reading clock_reading(void);
