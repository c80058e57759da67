/*
 * A deterministic world for the real gates and ledger: machines with bad clocks, storage that
 * fails, and an origin that enforces its limits by a clock of its own.
 *
 * Two judges watch, and neither uses the code under test. The origin sees whether a request is
 * early; punctuality works out, from what really happened, the latest that weir may let each go.
 * Times are true microseconds since 1970, which no part of weir is ever shown.
 */
#pragma once

#include "config/config.h"
#include "policy/gate/gates.h"
#include "policy/gate/line.h"
#include "store/ledger.h"

#include <inttypes.h>

#define MILLISECOND INT64_C(1000)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define NEVER (INT64_MAX / 4)

enum { MACHINES_MOST = 3, TERMS_MOST = 10, CONFIGS = 3, SINGLE_URLS = 3 };

/* What a request is for, and so which rule takes it. Each of the single URLs is a path. */
enum { PATH_PLAIN, PATH_RULED, PATH_FREE, PATH_SINGLE, PATHS = PATH_SINGLE + SINGLE_URLS };
enum { ALL_PATHS = (1 << PATHS) - 1 };

/* Mistakes that the simulation makes on weir's behalf, to show that its judges notice. */
typedef enum {
    FLAW_NONE,
    FLAW_COUNT_FROM_SEND,
    FLAW_TRUST_WALL_CLOCK,
    FLAW_SKIP_WITNESS,
    FLAW_DAWDLE,
} Flaw;

typedef enum { TERM_CONCURRENCY, TERM_ROLLING, TERM_DAILY, TERM_MONTHLY } TermKind;

/* One of the origin's limits. An interval is a rolling limit of one. */
typedef struct {
    TermKind kind;
    unsigned paths; /* a bit for each that it counts */
    int count;
    int64_t span; /* for a calendar, the longest that a period can be */
    int minute;
    GArray *checks;     /* int64_t, by the origin's clock */
    GPtrArray *charges; /* Charge: those that may still be holding a slot */
} Term;

/* What weir is entitled to believe about one send, or about damage. */
typedef struct {
    uint64_t id; /* of a claim that the ledger has open */
    bool is_damage, sent, dated;
    bool provable;               /* the wall clock was to be believed when it ended */
    int64_t deadline, over, end; /* `over` when it left flight, `end` when its span starts */
    int64_t dark_at_start, dark_at_end;
    int64_t to_reset; /* of the calendar quota, once worked out */
} Charge;

typedef struct World World;
typedef struct Machine Machine;

typedef enum { CALL_WAITING, CALL_CONNECTING, CALL_SENT, CALL_RECEIVING } CallPhase;

typedef struct {
    Pass pass;
    int path;
    CallPhase phase;
    int64_t queued, next; /* `next` is when its phase ends */
    Ending ending;
    Charge *charge;
} Call;

/* A disk, or the database. */
typedef struct {
    bool exists;
    uint8_t secret[DIGEST_SECRET_SIZE];
    GArray *pages, *summaries; /* Row; every summary is kept, so that one can come back */
    int64_t head;
    unsigned connection; /* changes when the database drops its clients */
    int64_t full_until, unreadable_until;
} Shelf;

struct Machine {
    World *world;
    uint64_t boot;
    int64_t booted, slept, asleep_until;
    double rate;
    int64_t wall_offset, slew_since;
    double slew;
    bool synchronised;

    bool has_witness;
    uint8_t witness[WITNESS_SIZE];
    int64_t witness_broken_until, cut_off_until;
    int64_t last_appended, last_witnessed; /* numbers of pages */

    Gates *gates; /* NULL while weir is not running */
    Ledger *ledger;
    int config;
    GPtrArray *calls; /* Call */
    Batch batch;
    int64_t batch_made;
    Receipt receipt;
    int fuse;   /* if positive, it crashes at this step of storage */
    bool dying; /* the fuse has blown */
    int64_t start_at, timer_at, commit_at, settle_at, news_at, arrival_at;
    int64_t held_until; /* by what this process has been told */
    int64_t sends;
};

typedef struct {
    int64_t at;
    int path;
} Check;

struct World {
    GRand *random;
    Flaw flaw;
    bool verbose;
    int64_t now;
    char *violation;
    int64_t sends, faults, judged; /* `judged` for being late */

    Term terms[TERMS_MOST];
    int term_count;
    unsigned paths;
    bool has_calendar, is_eager, refuses;
    int64_t pace, timeout, backoff;
    int64_t latency, lead; /* the most that half a commit takes, and that a claim is ahead */
    GTimeZone *zone;
    Config *configs[CONFIGS];
    Request *requests[PATHS];

    double origin_rate;
    int64_t origin_skew;
    GArray *checks;                /* Check: on their way to the origin */
    int64_t held_from, held_until; /* what every instance has had time to learn */

    Machine machines[MACHINES_MOST];
    int machine_count;
    bool trusted, can_synchronise, has_faults;
    Shelf shelf;
    int64_t fault_at, outage_until;
    bool tampered; /* weir may rightly find damage */

    GPtrArray *charges;   /* Charge: all of them */
    GHashTable *open;     /* id -> Charge: begun in the ledger and not ended there */
    Charge hold;          /* the latest to end */
    int64_t dark;         /* the total of the time that no monotonic clock has vouched for */
    int64_t last_page_at; /* when the newest durable page was made */
    uint64_t last_page_boot;
    int64_t excused_until, longest_hold;
};

/* world.c */
typedef struct {
    int64_t sends, faults, judged; /* `judged` for being late */
    char *violation;               /* or NULL */
} Outcome;

Outcome world_run(uint32_t seed, Flaw flaw, bool verbose);
int64_t between(World *world, int64_t least, int64_t most);
int64_t spread(World *world, int64_t least, int64_t most); /* evenly over orders of magnitude */
bool one_in(World *world, int64_t count);
void trace(const World *world, const char *format, ...) G_GNUC_PRINTF(2, 3);
void violate(World *world, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* terms.c */
void terms_invent(World *world);
void terms_clear(World *world);
int64_t term_period(const World *world, const Term *term, int64_t wall);

/* machine.c */
void ignore_notice(const char *text);
void machine_boot(Machine *machine, int64_t at);
int64_t machine_wall(const Machine *machine);
void machine_set_wall(Machine *machine, int64_t offset, double slew, bool synchronised);
int64_t machine_time_of(const Machine *machine, MonoTime mono);
Gates *machine_gates(Machine *machine); /* told the time */
void machine_start(Machine *machine);
void machine_work(Machine *machine);
void machine_commit(Machine *machine);
void machine_settle(Machine *machine);
void machine_crash(Machine *machine);

/* calls.c */
void call_arrive(Machine *machine);
void call_go(Machine *machine, Call *call);
void call_advance(Machine *machine, Call *call);

/* storage.c */
void shelf_init(Shelf *shelf);
void shelf_clear(Shelf *shelf);
void shelf_roll_back(Shelf *shelf, int64_t number);
Ledger *storage_open(Machine *machine);

/* origin.c */
void origin_check(World *world, int path);
void origin_judge_go(World *world, const Machine *machine, int path);

/* punctuality.c */
Charge *charge_begin(World *world, unsigned paths);
void charge_end(const Machine *machine, Charge *charge, Ending ending);
void punctuality_hold(const Machine *machine, int64_t span);
void punctuality_excuse(World *world, int64_t until);
void punctuality_written(World *world, GBytes *page, bool is_summary);
void punctuality_loaded(const Machine *machine, bool damaged);
void punctuality_judge(const Machine *machine, int path, int64_t queued, int64_t turn);

/* faults.c */
void fault_strike(World *world);
void fault_after_crash(Machine *machine);
