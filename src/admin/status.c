#include "admin/status.h"

#include "base/counters.h"
#include "policy/schedule.h"
#include "proxy/poller.h"
#include "sys/clock.h"

static Moment started; /* like the counters, it belongs to the process */

void status_mark_start(void)
{
    started = clock_moment();
}

/* To the millisecond, rounded up so that no wait reads as over; null for ever. */
static json_t *json_span(Span span)
{
    int64_t millis = (span.us + 999) / 1000;

    return span_is_forever(span) ? json_null() : json_real((double)millis / 1000);
}

/* Seconds since 1970. */
static json_t *json_time(WallTime time)
{
    return json_span((Span){time.us});
}

static json_t *describe_quotas(const GArray *quotas)
{
    json_t *list = json_array();

    for (unsigned i = 0; i < quotas->len; i++) {
        const QuotaReport *quota = &g_array_index(quotas, QuotaReport, i);

        json_array_append_new(list,
                              json_pack("{so so sI sI so}", "quota", json_text(quota->text), "rule",
                                        json_text(quota->rule), "used", (json_int_t)quota->used,
                                        "limit", (json_int_t)quota->count, "next_return",
                                        json_span(quota->next_return)));
    }
    return list;
}

static json_t *describe_holds(const GArray *holds)
{
    json_t *list = json_array();

    for (unsigned i = 0; i < holds->len; i++) {
        const HoldReport *hold = &g_array_index(holds, HoldReport, i);

        json_array_append_new(list, json_pack("{ss so sb}", "cause", hold->cause, "left",
                                              json_span(hold->left), "partial", hold->partial));
    }
    return list;
}

static json_t *describe_gate(const GateReport *gate)
{
    json_t *object = json_object();

    json_object_set_new(object, "name", json_text(gate->name));
    json_object_set_new(object, "api", json_boolean(gate->is_api));
    json_object_set_new(object, "state", json_string(turn_name(gate->turn.kind)));
    json_object_set_new(object, "wait", json_span(gate->turn.wait));
    json_object_set_new(object, "interval", json_span(gate->interval));
    json_object_set_new(object, "queued", json_integer(gate->queued));
    json_object_set_new(object, "in_flight", json_integer(gate->in_flight));
    json_object_set_new(object, "concurrency", json_integer(gate->concurrency));
    json_object_set_new(object, "quotas", describe_quotas(gate->quotas));
    json_object_set_new(object, "holds", describe_holds(gate->holds));
    return object;
}

static int rank_of(const GateReport *gate)
{
    if (gate->is_api)
        return 0;
    return gate->holds->len > 0 || gate->queued > 0 || gate->in_flight > 0 ? 1 : 2;
}

static int compare_gates(const void *a, const void *b)
{
    return rank_of(*(GateReport *const *)a) - rank_of(*(GateReport *const *)b);
}

static void set_list(json_t *status, const char *name, json_t *list, size_t total)
{
    json_object_set_new(json_object_get(status, "omitted"), name,
                        json_integer((json_int_t)(total - json_array_size(list))));
    json_object_set_new(status, name, list);
}

static void add_gates(json_t *status, Keeper *keeper)
{
    g_autoptr(GPtrArray) gates = keeper_report(keeper);
    json_t *list = json_array();
    unsigned apis = 0, hosts = 0;

    g_ptr_array_sort(gates, compare_gates); /* stable, so each rank stays in order of name */
    for (unsigned i = 0; i < gates->len; i++) {
        const GateReport *gate = gates->pdata[i];

        if (gate->is_api ? apis++ < STATUS_MAX_APIS : hosts++ < STATUS_MAX_HOSTS)
            json_array_append_new(list, describe_gate(gate));
    }
    set_list(status, "gates", list, gates->len);
}

static json_t *describe_week(const Week *week)
{
    g_autofree char *pattern = week_format(week);
    json_t *days = json_array(), *times = json_array();

    for (int day = G_DATE_MONDAY; day <= G_DATE_SUNDAY; day++)
        if (week_has_day(week, day))
            json_array_append_new(days, json_integer(day));
    for (unsigned i = 0; i < week->times->len; i++) {
        WeekTime time = g_array_index(week->times, WeekTime, i);

        json_array_append_new(times, json_pack("[ii]", time.first, time.last));
    }
    return json_pack("{ss so so}", "pattern", pattern, "days", days, "minutes", times);
}

static json_t *describe_schedule(const Schedule *schedule)
{
    int64_t now = clock_wall().us / G_USEC_PER_SEC;
    int period = g_time_zone_find_interval(schedule->zone, G_TIME_TYPE_UNIVERSAL, now);
    json_t *weeks = json_array();

    for (unsigned i = 0; i < schedule->weeks->len; i++)
        json_array_append_new(weeks, describe_week(schedule->weeks->pdata[i]));
    return json_pack("{so so so si}", "weeks", weeks, "lifetime", json_span(schedule->lifetime),
                     "zone", json_text(g_time_zone_get_identifier(schedule->zone)), "utc_offset",
                     g_time_zone_get_offset(schedule->zone, period));
}

static json_t *describe_route(const Route *route)
{
    static const char *const kinds[] = {
        [FRESH_UNSET] = "origin", [FRESH_NEVER] = "never", [FRESH_SCHEDULED] = "scheduled"};
    const Settings *settings = &route->settings;
    const Rule *rule = route->rule;

    return json_pack("{so so so ss so?}", "name", json_text(rule ? rule->name : NULL), "api",
                     json_text(route->api->name), "match", json_text(rule ? rule->match : NULL),
                     "fresh", kinds[settings->fresh], "schedule",
                     settings->fresh == FRESH_SCHEDULED ? describe_schedule(settings->schedule)
                                                        : NULL);
}

/* Returns how many there are. What no rule matches is listed if it has a `fresh` of its own. */
static size_t list_routes(json_t *list, const Api *api)
{
    size_t total = 0;

    for (unsigned i = 0; i < api->routes->len; i++) {
        const Route *route = api->routes->pdata[i];

        if (!route->rule && route->settings.fresh == FRESH_UNSET)
            continue;
        total++;
        if (json_array_size(list) < STATUS_MAX_RULES)
            json_array_append_new(list, describe_route(route));
    }
    return total;
}

static void add_rules(json_t *status, const Rulebook *rulebook)
{
    const GPtrArray *apis = rulebook_apis(rulebook);
    json_t *list = json_array();
    size_t total = 0;

    for (unsigned i = 0; i < apis->len; i++)
        total += list_routes(list, apis->pdata[i]);
    total += list_routes(list, rulebook_api_of(rulebook, "", 0));
    set_list(status, "rules", list, total);
}

json_t *status_of_ledger(Keeper *keeper, const Rulebook *rulebook)
{
    json_t *status =
        json_pack("{ss sb so so s{}}", "version", PACKAGE_VERSION, "running", false, "time",
                  json_time(clock_wall()), "trouble", json_text(keeper_trouble(keeper)), "omitted");

    add_gates(status, keeper);
    add_rules(status, rulebook);
    return status;
}

json_t *status_of_journal(const GPtrArray *lines)
{
    static const char *const kinds[] = {[JOURNAL_SEND] = "send",
                                        [JOURNAL_HOLD] = "hold",
                                        [JOURNAL_RELEASE] = "release",
                                        [JOURNAL_DAMAGE] = "damage"};
    json_t *list = json_array();

    for (unsigned i = 0; i < lines->len; i++) {
        const JournalLine *line = lines->pdata[i];

        json_array_append_new(
            list, json_pack("{ss so so si so ss si so}", "kind", kinds[line->kind], "time",
                            json_time(line->time), "host", json_text(line->host), "port",
                            line->port, "text", json_text(line->text), "outcome", line->outcome,
                            "status", line->status, "span", json_span(line->span)));
    }
    return list;
}

static void add_counters(json_t *status)
{
    json_t *counters = json_object();
    uint64_t saved = counter_total(COUNTER_HITS) + counter_total(COUNTER_STALE_HITS) +
                     counter_total(COUNTER_COLLAPSED);

    for (Counter counter = 0; counter < COUNTER_COUNT; counter++)
        json_object_set_new(counters, counter_name(counter),
                            json_integer((json_int_t)counter_total(counter)));
    json_object_set_new(status, "counters", counters);
    json_object_set_new(status, "calls_saved", json_integer((json_int_t)saved));
}

static void add_cache(json_t *status, Cache *cache, const Config *config)
{
    CacheUsage usage = cache_usage(cache);
    g_autoptr(GPtrArray) recent = cache_recent(cache, STATUS_MAX_COPIES);
    json_t *copies = json_array();

    for (unsigned i = 0; i < recent->len; i++) {
        const Listing *copy = recent->pdata[i];

        json_array_append_new(
            copies, json_pack("{so si sI so so}", "url", json_text(copy->url), "status",
                              copy->status, "size", (json_int_t)copy->size, "sent",
                              json_time(copy->sent), "expires", json_time(copy->expires)));
    }
    set_list(status, "copies", copies, MAX((size_t)usage.entries, recent->len));
    json_object_set_new(status, "disk",
                        json_pack("{sI sI sI}", "copies", (json_int_t)usage.entries, "bytes",
                                  (json_int_t)usage.bytes, "limit", (json_int_t)config->disk));
    json_object_set_new(status, "memory",
                        json_pack("{sI sI sI}", "copies", (json_int_t)usage.memory_entries, "bytes",
                                  (json_int_t)usage.memory_bytes, "limit",
                                  (json_int_t)config->memory));
}

static void add_polls(json_t *status, const Poller *poller)
{
    size_t total;
    json_t *list = poller_list(poller, STATUS_MAX_POLLS, &total);

    set_list(status, "polls", list, total);
}

json_t *status_of_proxy(Proxy *proxy)
{
    Dispatch *dispatch = proxy_dispatch(proxy);
    const Config *config = dispatch_config(dispatch);
    json_t *status = status_of_ledger(dispatch_keeper(dispatch), config->rulebook);
    g_autoptr(GPtrArray) recent = keeper_recent(dispatch_keeper(dispatch));

    json_object_set_new(status, "running", json_true());
    json_object_set_new(status, "uptime",
                        json_span(span_subtract(clock_moment().uptime, started.uptime)));
    json_object_set_new(status, "listen", json_texts(proxy_addresses(proxy)));
    json_object_set_new(status, "config", json_text(config->path));
    json_object_set_new(status, "waiting", json_integer(dispatch_waiting(dispatch)));
    json_object_set_new(status, "recent", status_of_journal(recent));
    add_counters(status);
    add_cache(status, dispatch_cache(dispatch), config);
    add_polls(status, proxy_poller(proxy));
    return status;
}

void status_answer(ControlCall *call, Proxy *proxy, json_t *arguments G_GNUC_UNUSED)
{
    control_reply(call, status_of_proxy(proxy));
}
