/* The only reader of the system's clocks. */
#pragma once

#include "base/time.h"

MonoTime clock_mono(void);
WallTime clock_wall(void);

/* Makes no system call after the first use. */
Moment clock_moment(void);
