/* Runs worlds, seed after seed, and says how to replay any in which weir broke a promise. */
#include "sim.h"

#include <stdio.h>

enum { QUICK_SENDS = 40000, FLAWED_WORLDS_MOST = 40 };

static const char *const flaws[] = {
    [FLAW_NONE] = "none",
    [FLAW_COUNT_FROM_SEND] = "count-from-send",
    [FLAW_TRUST_WALL_CLOCK] = "trust-wall-clock",
    [FLAW_SKIP_WITNESS] = "skip-witness",
    [FLAW_DAWDLE] = "dawdle",
};

/* Runs at least one world. Returns whether there was no violation. */
static bool run_worlds(uint32_t seed, int64_t sends, Flaw flaw, bool verbose)
{
    Outcome total = {0};
    int worlds = 0, violations = 0;

    do {
        Outcome outcome = world_run(seed + worlds, flaw, verbose);
        g_autofree char *violation = outcome.violation;

        if (violation) {
            printf("%s; replay with --seed %u --flaw %s --trace\n", violation, seed + worlds,
                   flaws[flaw]);
            violations++;
        }
        total.sends += outcome.sends;
        total.faults += outcome.faults;
        total.judged += outcome.judged;
        worlds++;
    } while (total.sends < sends);
    printf("%d worlds, %" PRId64 " sends, %" PRId64 " faults, %" PRId64
           " checks for lateness: %d violations\n",
           worlds, total.sends, total.faults, total.judged, violations);
    return violations == 0;
}

static bool flaw_is_noticed(Flaw flaw)
{
    const char *expected = flaw == FLAW_DAWDLE ? "late" : "early";

    for (uint32_t seed = 1; seed <= FLAWED_WORLDS_MOST; seed++) {
        g_autofree char *violation = world_run(seed, flaw, false).violation;

        if (violation && g_str_has_prefix(violation, expected)) {
            g_autofree char *replayed = world_run(seed, flaw, false).violation;

            printf("with the flaw %s, seed %u: %s\n", flaws[flaw], seed, violation);
            return g_strcmp0(violation, replayed) == 0;
        }
    }
    printf("the flaw %s went unnoticed\n", flaws[flaw]);
    return false;
}

static bool run_quick_set(void)
{
    bool passed = run_worlds(1, QUICK_SENDS, FLAW_NONE, false);

    for (size_t flaw = FLAW_NONE + 1; flaw < G_N_ELEMENTS(flaws); flaw++)
        passed = flaw_is_noticed((Flaw)flaw) && passed;
    return passed;
}

int main(int argc, char **argv)
{
    g_autoptr(GOptionContext) context = g_option_context_new("- simulate weir's gates and ledger");
    g_autoptr(GError) error = NULL;
    g_autofree char *name = NULL;
    gint64 seed = 1, sends = 0;
    gboolean verbose = FALSE;
    const GOptionEntry entries[] = {
        {"seed", 0, 0, G_OPTION_ARG_INT64, &seed, "Of the first world", "N"},
        {"sends", 0, 0, G_OPTION_ARG_INT64, &sends, "Run worlds until so many are made", "N"},
        {"flaw", 0, 0, G_OPTION_ARG_STRING, &name,
         "count-from-send, trust-wall-clock, skip-witness or dawdle", "NAME"},
        {"trace", 0, 0, G_OPTION_ARG_NONE, &verbose, "Print all that happens", NULL},
        {0},
    };

    if (argc == 1)
        return !run_quick_set();
    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse(context, &argc, &argv, &error)) {
        g_printerr("%s\n", error->message);
        return 2;
    }
    for (size_t flaw = 0; flaw < G_N_ELEMENTS(flaws); flaw++)
        if (strcmp(name ? name : "none", flaws[flaw]) == 0)
            return !run_worlds((uint32_t)seed, sends, (Flaw)flaw, verbose);
    g_printerr("no flaw is named \"%s\"\n", name);
    return 2;
}
