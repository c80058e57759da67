#include "proxy/watcher.h"

#include "base/log.h"
#include "policy/poll.h"
#include "policy/redaction.h"
#include "policy/rota.h"
#include "policy/watch.h"
#include "proxy/evidence.h"
#include "sys/clock.h"

/* Fetches that one lane may have under way where no interval makes them go singly. */
enum { LANE_WIDTH = 4 };

/* A try that spent no call is not made to wait for a whole period. */
#define UNSENT_PAUSE span_minutes(1)

/* Timers stand still in a suspend and ignore the wall clock, so the two are compared at times. */
#define CLOCK_CHECK span_minutes(1)
#define CLOCK_TOLERANCE span_seconds(2)

/* The watches that wait for the same limits. Only the next of them is put in the gate's queue. */
typedef struct {
    Rota rota;
    Timer timer;
    unsigned size, width, fetching;
} Lane;

typedef struct {
    Watcher *watcher;
    Digest key;
    Request *request; /* with its latest reader's fields */
    const Route *route;
    Span period;
    Lane *lane;
    RotaPlace place;

    Waiter *fetch;
    bool was_sent, has_tried, was_free, reported;
    Moment tried;
    WallTime outdated; /* the date of the copy that the last fetch was to replace */
    double chance;
    unsigned failures; /* fetches in a row that left no copy */
    unsigned interim;  /* answers in a row that said "not yet" */
} Watch;

struct Watcher {
    Dispatch *dispatch;
    Config *config;      /* keeps the routes alive */
    GHashTable *watches; /* by key */
    GPtrArray *order;    /* the same, as the config lists them */
    GHashTable *lanes;   /* by name */
    Timer clock_check;
    Span clock_offset;
};

static void lane_advance(Lane *lane)
{
    MonoTime when;

    if (lane->fetching < lane->width && rota_next(&lane->rota, &when))
        timer_at(&lane->timer, when);
    else
        timer_stop(&lane->timer);
}

static Lookup lookup_of(const Watch *watch)
{
    const DigestKey *secret = cache_secret(dispatch_cache(watch->watcher->dispatch));

    return (Lookup){watch->request, watch->route, secret,
                    key_of(secret, watch->request, watch->route)};
}

static Found find_copy(const Watch *watch)
{
    Lookup lookup = lookup_of(watch);

    return cache_find(dispatch_cache(watch->watcher->dispatch), &lookup);
}

static bool is_new(const Watch *watch, const Found *found)
{
    return found->entry != NULL && found->entry->copy.sent.wall.us != watch->outdated.us;
}

/* Goes by the cache, so that a client's fetch, or one before a restart, counts as the watch's. */
static Span delay_of(const Watch *watch, const Found *found)
{
    const Settings *settings = &watch->route->settings;
    Moment now = clock_moment();
    WatchFacts facts = {SPAN_FOREVER, NULL, watch->failures};

    if (is_new(watch, found))
        facts = (WatchFacts){moment_age(found->entry->copy.sent, now), &found->freshness, 0};
    else if (watch->has_tried)
        facts.age = moment_age(watch->tried, now);
    if (watch->interim > 0 && facts.freshness == NULL)
        return span_max(span_subtract(settings->poll_every, facts.age), SPAN_ZERO);

    bool retries_soon = watch->was_free && facts.freshness == NULL;
    Span period = retries_soon ? span_min(watch->period, UNSENT_PAUSE) : watch->period;
    return watch_delay(settings, period, &facts, now.wall, watch->chance);
}

static void plan(Watch *watch, MonoTime now)
{
    Found found = find_copy(watch);
    g_autoptr(Entry) entry = found.entry;

    rota_enter(&watch->lane->rota, &watch->place, mono_add(now, delay_of(watch, &found)));
    lane_advance(watch->lane);
}

static void on_sending(void *data)
{
    Watch *watch = data;

    watch->was_sent = watch->has_tried = true;
    watch->tried = clock_moment();
}

static bool is_interim(const Watch *watch, const Answer *answer)
{
    const Settings *settings = &watch->route->settings;
    g_autoptr(GBytes) body = NULL;

    if (answer->problem != PROBLEM_NONE || !poll_is_wanted(settings))
        return false;

    Evidence evidence = evidence_for_polling(answer->entry, settings, &body);
    return poll_is_interim(settings, &evidence);
}

/* No client sees a watch's errors, so the first of a run is logged. */
static void report(Watch *watch, const Answer *answer)
{
    bool failed =
        answer->problem != PROBLEM_NONE || answer->is_refusal || answer->entry->copy.status >= 300;

    if (failed && !watch->reported) {
        g_autofree char *url = redaction_url(&watch->request->url, &watch->route->settings);
        g_autofree char *cause =
            answer->problem != PROBLEM_NONE
                ? answer_detail(answer)
                : g_strdup_printf("the origin answered with status %d", answer->entry->copy.status);

        log_line("cannot refresh the watched %s: %s", url, cause);
    }
    watch->reported = failed;
}

static void on_answered(Answer *taken, void *data)
{
    g_autoptr(Answer) answer = taken;
    Watch *watch = data;
    Found found = find_copy(watch);
    g_autoptr(Entry) entry = found.entry;
    bool is_waiting = is_interim(watch, answer);

    watch->fetch = NULL;
    watch->lane->fetching--;
    watch->was_free =
        watch->was_sent ? evidence_of_no_contact(answer) : answer->problem != PROBLEM_NONE;
    if (watch->was_free)
        rota_return(&watch->lane->rota);
    /* A poll's pause runs from the answer, and a fetch that it did not send has no other date. */
    if (is_waiting || !watch->was_sent)
        on_sending(watch);
    watch->interim = is_waiting ? (watch->interim + 1) % watch->route->settings.poll_limit : 0;
    watch->failures = is_new(watch, &found) ? 0 : watch->failures + (watch->interim == 0);
    watch->chance = g_random_double();
    report(watch, answer);
    plan(watch, clock_mono());
}

static void fetch(Watch *watch, const Found *found)
{
    Order order = {.request = watch->request,
                   .wait = SPAN_FOREVER,
                   .background = true,
                   .buffered = true,
                   .sending = on_sending};

    /* Otherwise the cache may answer, as another instance may have refreshed it. */
    if (found->entry != NULL) {
        Lookup lookup = lookup_of(watch);
        Reuse reuse =
            freshness_reuse(&found->entry->copy, &found->freshness, &lookup, clock_moment());

        order.refresh = reuse.kind != REUSE_NOT;
        watch->outdated = found->entry->copy.sent.wall;
    }
    watch->was_sent = false;
    watch->lane->fetching++;
    watch->fetch = dispatch_fetch(watch->watcher->dispatch, &order, on_answered, watch);
}

static void on_turn(void *data)
{
    Lane *lane = data;
    MonoTime now = clock_mono();
    Watch *watch = rota_due(&lane->rota, now);

    if (watch != NULL) {
        Found found = find_copy(watch);
        g_autoptr(Entry) entry = found.entry;
        Span delay = delay_of(watch, &found);

        if (delay.us > 0) {
            rota_enter(&lane->rota, &watch->place, mono_add(now, delay));
        } else {
            rota_take(&lane->rota, &watch->place, now);
            fetch(watch, &found);
        }
    }
    lane_advance(lane);
}

static void abandon_fetch(Watch *watch)
{
    if (watch->fetch != NULL)
        watch->lane->fetching--;
    g_clear_pointer(&watch->fetch, waiter_cancel);
}

static Digest key_for(const Url *url, const Route *route)
{
    return key_of_url(NULL, url, route);
}

void watcher_note_reader(Watcher *watcher, const Request *request)
{
    if (g_hash_table_size(watcher->watches) == 0 ||
        !(request_is(request, "GET") || request_is(request, "HEAD")))
        return;

    const Route *route = rulebook_route(watcher->config->rulebook, &request->url);
    Digest key = key_for(&request->url, route);
    Watch *watch = g_hash_table_lookup(watcher->watches, &key);
    if (watch == NULL)
        return;

    Digest before = lookup_of(watch).key.headers;
    fields_clear(&watch->request->fields);
    watch->request->fields = watch_fields(request, &route->settings);

    /* A queued fetch would bring a variant that this reader cannot use. */
    if (watch->fetch && !watch->was_sent && !digest_equal(before, lookup_of(watch).key.headers)) {
        abandon_fetch(watch);
        plan(watch, clock_mono());
    }
}

static void plan_all(Watcher *watcher)
{
    MonoTime now = clock_mono();

    for (unsigned i = 0; i < watcher->order->len; i++) {
        Watch *watch = watcher->order->pdata[i];

        if (watch->fetch == NULL)
            plan(watch, now);
    }
}

static Span clock_offset(void)
{
    return (Span){clock_wall().us - clock_mono().us};
}

static void on_clock_check(void *data)
{
    Watcher *watcher = data;
    Span offset = clock_offset();

    if (ABS(offset.us - watcher->clock_offset.us) > CLOCK_TOLERANCE.us) {
        watcher->clock_offset = offset;
        plan_all(watcher);
    }
    timer_after(&watcher->clock_check, CLOCK_CHECK);
}

static void watch_free(void *data)
{
    Watch *watch = data;

    rota_leave(&watch->place);
    abandon_fetch(watch);
    request_free(watch->request);
    g_free(watch);
}

static void lane_free(void *data)
{
    Lane *lane = data;

    timer_stop(&lane->timer);
    rota_clear(&lane->rota);
    g_free(lane);
}

static bool is_paced(const Watch *watch)
{
    return watch->route->settings.fresh != FRESH_SCHEDULED;
}

/* Names the gate, or a rule's part of it, alike before and after a reload. */
static char *name_limits(const Watch *watch, bool of_rule)
{
    const Route *route = watch->route;

    return g_strdup_printf("%s\n%s\n%s", route->api->name ? route->api->name : "",
                           route->api->name ? "" : watch->request->url.origin.host,
                           !of_rule      ? "\n"
                           : route->rule ? route->rule->name
                                         : "");
}

static Lane *lane_for(Watch *watch)
{
    Watcher *watcher = watch->watcher;
    const Rule *rule = watch->route->rule;
    g_autofree char *limits = name_limits(watch, true);
    g_autofree char *url = rule && rule->limits.per_url ? url_format(&watch->request->url) : NULL;
    g_autofree char *name = g_strjoin("\n", limits, url, NULL);
    Lane *lane = g_hash_table_lookup(watcher->lanes, name);

    if (lane == NULL) {
        lane = g_new(Lane, 1);
        *lane = (Lane){.rota = rota_new(),
                       .timer = timer_new(dispatch_loop(watcher->dispatch), on_turn, lane)};
        g_hash_table_insert(watcher->lanes, g_steal_pointer(&name), lane);
    }
    return lane;
}

static void assign_lane(Watch *watch)
{
    rota_leave(&watch->place);
    if (watch->fetch != NULL)
        watch->lane->fetching--;
    watch->lane = lane_for(watch);
    watch->lane->size++;
    watch->lane->fetching += watch->fetch != NULL;
    watch->lane->width = watch->route->settings.interval.us > 0 ? 1 : LANE_WIDTH;
}

/* Adds `more` to the crowd at a watch's gate or rule, and returns its size. */
static unsigned tally(GHashTable *crowds, const Watch *watch, bool of_rule, unsigned more)
{
    char *name = name_limits(watch, of_rule);
    unsigned size = GPOINTER_TO_UINT(g_hash_table_lookup(crowds, name)) + more;

    g_hash_table_insert(crowds, name, GUINT_TO_POINTER(size));
    return MAX(size, 1);
}

static void share_limits(const GPtrArray *watches)
{
    g_autoptr(GHashTable) crowds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (unsigned i = 0; i < watches->len; i++) {
        const Watch *watch = watches->pdata[i];

        tally(crowds, watch, false, is_paced(watch) && watch->route->settings.counted);
        tally(crowds, watch, true, is_paced(watch));
    }
    for (unsigned i = 0; i < watches->len; i++) {
        Watch *watch = watches->pdata[i];
        Crowd crowd = {tally(crowds, watch, false, 0), tally(crowds, watch, true, 0)};

        watch->period = watch_period(watch->route, crowd);
        watch->lane->rota.step.us = is_paced(watch) ? watch->period.us / watch->lane->size : 0;
    }
}

/* Moves the watch of a URL from `former` to the watcher, or makes one. */
static void adopt(Watcher *watcher, GHashTable *former, const char *url)
{
    g_autoptr(Request) request = request_new("GET", url, NULL, NULL);
    const Route *route = rulebook_route(watcher->config->rulebook, &request->url);
    Digest key = key_for(&request->url, route);
    Watch *watch;

    if (g_hash_table_contains(watcher->watches, &key))
        return;
    if (!g_hash_table_steal_extended(former, &key, NULL, (void **)&watch)) {
        fields_add(&request->fields, "User-Agent", USER_AGENT);
        watch = g_new(Watch, 1);
        *watch = (Watch){.watcher = watcher,
                         .key = key,
                         .request = g_steal_pointer(&request),
                         .place.owner = watch,
                         .chance = g_random_double()};
    }
    watch->route = route;
    assign_lane(watch);
    g_hash_table_insert(watcher->watches, &watch->key, watch);
    g_ptr_array_add(watcher->order, watch);
}

static GHashTable *watches_new(void)
{
    return g_hash_table_new_full(digest_table_hash, digest_table_equal, NULL, watch_free);
}

static void empty_lane(void *name G_GNUC_UNUSED, void *lane, void *data G_GNUC_UNUSED)
{
    ((Lane *)lane)->size = 0;
}

static gboolean is_empty_lane(void *name G_GNUC_UNUSED, void *lane, void *data G_GNUC_UNUSED)
{
    return ((Lane *)lane)->size == 0;
}

void watcher_reload(Watcher *watcher)
{
    g_autoptr(Config) before = watcher->config;
    GHashTable *former = watcher->watches;

    watcher->config = config_ref(dispatch_config(watcher->dispatch));
    watcher->watches = watches_new();
    g_ptr_array_set_size(watcher->order, 0);
    g_hash_table_foreach(watcher->lanes, empty_lane, NULL);
    for (unsigned i = 0; i < watcher->config->watches->len; i++)
        adopt(watcher, former, watcher->config->watches->pdata[i]);
    g_hash_table_unref(former);
    g_hash_table_foreach_remove(watcher->lanes, is_empty_lane, NULL);
    share_limits(watcher->order);
    plan_all(watcher);

    watcher->clock_offset = clock_offset();
    if (watcher->order->len > 0)
        timer_after(&watcher->clock_check, CLOCK_CHECK);
    else
        timer_stop(&watcher->clock_check);
}

Watcher *watcher_new(Dispatch *dispatch)
{
    Watcher *watcher = g_new(Watcher, 1);

    *watcher = (Watcher){
        .dispatch = dispatch,
        .watches = watches_new(),
        .order = g_ptr_array_new(),
        .lanes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, lane_free),
        .clock_check = timer_new(dispatch_loop(dispatch), on_clock_check, watcher),
    };
    watcher_reload(watcher);
    return watcher;
}

void watcher_free(Watcher *watcher)
{
    timer_stop(&watcher->clock_check);
    g_ptr_array_unref(watcher->order);
    g_hash_table_unref(watcher->watches);
    g_hash_table_unref(watcher->lanes);
    config_unref(watcher->config);
    g_free(watcher);
}
