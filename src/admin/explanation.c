#include "admin/explanation.h"

#include "base/units.h"
#include "config/summary.h"
#include "policy/calendar.h"
#include "policy/operand.h"
#include "policy/redaction.h"
#include "policy/schedule.h"
#include "policy/verdict.h"
#include "sys/clock.h"
#include "sys/zones.h"

Request *explanation_request(const Rulebook *rulebook, const json_t *arguments, GError **error)
{
    const char *method = json_get_text(arguments, "method"), *url = json_get_text(arguments, "url");
    const json_t *headers = json_object_get(arguments, "headers");
    g_autofree const char **lines = g_new0(const char *, json_array_size(headers) + 1);

    for (size_t i = 0; i < json_array_size(headers); i++)
        lines[i] = json_string_value(json_array_get(headers, i));
    return operand_request(rulebook, method ? method : "GET", url ? url : "", lines, error);
}

typedef struct {
    const Request *request;
    const Route *route;
    Found found;
    Reuse reuse;
    Turn turn;
    Moment now;
} Outlook;

/* "2027-05-07T21:00:00+01:00 (in 4m51s)", in the zone of the route's pattern. */
static void add_time(GString *out, const Outlook *outlook, Span from_now)
{
    const Schedule *schedule = outlook->route->settings.schedule;
    g_autoptr(GTimeZone) zone = schedule ? g_time_zone_ref(schedule->zone) : zones_local();
    g_autofree char *time = calendar_format_time(zone, wall_add(outlook->now.wall, from_now));

    if (from_now.us > 0)
        g_string_append_printf(out, "%s (in %s)", time, units_format_span(from_now).text);
    else
        g_string_append_printf(out, "%s (%s ago)", time,
                               units_format_span((Span){-from_now.us}).text);
}

static void add_route(GString *out, const Outlook *outlook)
{
    const Route *route = outlook->route;
    const Url *url = &outlook->request->url;
    g_autofree char *shown = redaction_url(url, &route->settings);

    g_string_append_printf(out, "Request  %s %s\n", outlook->request->method, shown);
    if (!route->api->name)
        g_string_append(out, "API      none, so the host has a gate of its own\n");
    else if (!api_trusts(route->api, &url->origin))
        g_string_append_printf(out,
                               "API      %s, but not at the scheme and port of its url, so no "
                               "header or query is added\n",
                               route->api->name);
    else
        g_string_append_printf(out, "API      %s\n", route->api->name);
    if (route->rule)
        g_string_append_printf(out, "Rule     %s, at %s:%u\n", route->rule->name, route->rule->file,
                               route->rule->line);
    else
        g_string_append(out, "Rule     none matches\n");
}

static void add_copy(GString *out, const Outlook *outlook)
{
    static const char *const deciders[] = {[DECIDED_BY_RULE] = "\"fresh\"",
                                           [DECIDED_BY_ORIGIN] = "the origin's headers",
                                           [DECIDED_BY_INTERVAL] = "the gate's interval"};
    const Found *found = &outlook->found;
    Span ttl = outlook->reuse.ttl;

    g_string_append(out, "Copy     ");
    if (!key_is_cacheable(outlook->request, &outlook->route->settings)) {
        g_string_append(out, "none, as this request is not cached; see \"methods\"\n");
    } else if (!found->entry) {
        g_string_append(out, found->other_variants
                                 ? "only for other headers or credentials; give yours with -H\n"
                                 : "none\n");
    } else if (span_is_forever((Span){-ttl.us})) {
        g_string_append_printf(out, "a %d, stale\n", found->entry->copy.status);
    } else {
        g_string_append_printf(out, "a %d, fetched ", found->entry->copy.status);
        add_time(out, outlook, wall_since(found->entry->copy.sent.wall, outlook->now.wall));
        g_string_append(out, ttl.us > 0 ? "\n         fresh until " : "\n         stale since ");
        add_time(out, outlook, ttl);
        g_string_append_printf(out, ", by %s\n", deciders[found->freshness.decider]);
    }
}

static void add_gate(GString *out, const Outlook *outlook, Keeper *keeper)
{
    if (outlook->turn.kind == TURN_NOW) {
        g_string_append(out, "Gate     open\n");
        return;
    }

    g_autofree char *cause = keeper_explain(keeper, outlook->request);
    g_string_append_printf(out, "Gate     shut: %s\n", cause);
    if (outlook->turn.wait.us > 0 && !span_is_forever(outlook->turn.wait)) {
        g_string_append(out, "         next slot at ");
        add_time(out, outlook, outlook->turn.wait);
        g_string_append_c(out, '\n');
    }
}

static const char *describe_outcome(const Outlook *outlook)
{
    static const char *const outcomes[] = {
        [VERDICT_SEND] = "sent to the origin at once",
        [VERDICT_HOLD] = "held until its slot, then sent to the origin",
        [VERDICT_STALE] = "answered with the stale copy, and a refresh is queued",
        [VERDICT_UNRECORDED] = "refused with 503, as a send could not be recorded",
        [VERDICT_HALTED] = "refused with 429, until `weir release`",
        [VERDICT_TOO_LATE] = "refused with 429, as the next slot is further off than \"wait\"",
    };
    ReuseKind reuse = outlook->reuse.kind;

    if (reuse == REUSE_FRESH || reuse == REUSE_STALE)
        return "answered from the cache, at no cost";
    if (freshness_forbids_fetch(outlook->request))
        return "nothing is sent, as the request says only-if-cached";
    return outcomes[verdict_of(reuse, outlook->turn, outlook->route->settings.wait)];
}

char *explanation_of(const Config *config, Keeper *keeper, const Request *request, Found found)
{
    const Route *route = rulebook_route(config->rulebook, &request->url);
    Outlook outlook = {
        request,       route, found, {.kind = REUSE_NOT}, keeper_forecast(keeper, request),
        clock_moment()};
    g_autofree char *settings = summary_of_route(config, route);
    GString *out = g_string_new(NULL);

    if (found.entry)
        outlook.reuse = freshness_reuse(&found.entry->copy, &found.freshness,
                                        &(Lookup){.request = request, .route = route}, outlook.now);
    add_route(out, &outlook);
    add_copy(out, &outlook);
    add_gate(out, &outlook, keeper);
    g_string_append_printf(out, "Now      %s\n", describe_outcome(&outlook));
    if (config_tunnels(config, &request->url.origin))
        g_string_append(out, "         but by CONNECT it is tunnelled, past the cache and gate\n");
    g_string_append_printf(out, "\nSettings in force\n%s", settings);
    return g_string_free(out, false);
}

typedef struct {
    ControlCall *call;
    Dispatch *dispatch;
    Config *config;
    Request *request;
    Lookup lookup;
} Inquiry;

static void on_found(Found found, void *data)
{
    g_autofree Inquiry *inquiry = data;
    g_autofree char *text = explanation_of(inquiry->config, dispatch_keeper(inquiry->dispatch),
                                           inquiry->request, found);

    control_reply(inquiry->call, json_text(text));
    g_clear_pointer(&found.entry, entry_unref);
    request_free(inquiry->request);
    config_unref(inquiry->config);
}

void explanation_answer(ControlCall *call, Proxy *proxy, json_t *arguments)
{
    Dispatch *dispatch = proxy_dispatch(proxy);
    Config *config = dispatch_config(dispatch);
    g_autoptr(GError) error = NULL;
    Request *request = explanation_request(config->rulebook, arguments, &error);

    if (!request) {
        control_fail(call, "%s", error->message);
        return;
    }

    const Route *route = rulebook_route(config->rulebook, &request->url);
    const DigestKey *secret = cache_secret(dispatch_cache(dispatch));
    Inquiry *inquiry = g_new(Inquiry, 1);
    *inquiry = (Inquiry){call,
                         dispatch,
                         config_ref(config),
                         request,
                         {request, route, secret, key_of(secret, request, route)}};
    if (key_is_cacheable(request, &route->settings))
        cache_load(dispatch_cache(dispatch), &inquiry->lookup, on_found, inquiry);
    else
        on_found((Found){0}, inquiry);
}
