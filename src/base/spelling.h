/* Finds the word that someone probably meant to type. */
#pragma once

#include <glib.h>

/* Start with only `typed` set, and offer each candidate. */
typedef struct {
    const char *typed;
    const char *best; /* borrowed; NULL while no candidate is near enough */
    unsigned distance;
} Spelling;

/* Letter case is ignored. */
void spelling_offer(Spelling *spelling, const char *candidate);
