/* The C library's heap. */
#pragma once

/* Gives free pages back to the system. What one thread has freed is of no use to the others. */
void heap_trim(void);
