#include "proxy/presenter.h"

#include "http/links.h"
#include "proxy/entrance.h"
#include "proxy/stream.h"

/* Replies are kept for a second at most, since Age then changes. */
enum { KEPT_REPLY_LIMIT = 4096, KEPT_BYTES_LIMIT = 16 << 20, SIGHTINGS = 1024 };

struct Presenter {
    Loop *loop;
    GHashTable *kept; /* Kept, by entry */
    int64_t kept_bytes;
    Timer forget;
    guint sightings[SIGHTINGS]; /* hashes of the URLs lately answered */
};

typedef struct {
    Entry *entry;
    int64_t age, ttl;
    Reply *reply;
} Kept;

static void kept_free(gpointer data)
{
    Kept *kept = data;

    reply_unref(kept->reply);
    entry_unref(kept->entry);
    g_free(kept);
}

static void forget_replies(void *data)
{
    Presenter *presenter = data;

    g_hash_table_remove_all(presenter->kept);
    presenter->kept_bytes = 0;
}

Presenter *presenter_new(Loop *loop)
{
    Presenter *presenter = g_new(Presenter, 1);

    *presenter = (Presenter){.loop = loop,
                             .kept = g_hash_table_new_full(NULL, NULL, NULL, kept_free),
                             .forget = timer_new(loop, forget_replies, presenter)};
    return presenter;
}

void presenter_free(Presenter *presenter)
{
    timer_stop(&presenter->forget);
    g_hash_table_unref(presenter->kept);
    g_free(presenter);
}

static int64_t age_seconds(const Answer *answer)
{
    return CLAMP(span_floor_seconds(answer->age), 0, INT64_C(1) << 31); /* RFC 9111 1.2.2 */
}

/* Rounded down, so that a stale copy's is negative from its first moment. */
static int64_t ttl_seconds(const Answer *answer)
{
    return CLAMP(span_floor_seconds(answer->ttl), -INT32_MAX, INT32_MAX);
}

static void add_own(Reply *reply, const char *name, const char *value)
{
    reply_add_field(reply, text_of(name), text_of(value));
}

static char *append_number(char *at, const char *label, int64_t number)
{
    char digits[24], *first = digits + sizeof digits;

    *--first = '\0';
    for (int64_t rest = ABS(number); rest > 0 || !*first; rest /= 10)
        *--first = (char)('0' + rest % 10);
    return g_stpcpy(g_stpcpy(g_stpcpy(at, label), number < 0 ? "-" : ""), first);
}

/* Age, Via and RFC 9211's Cache-Status. printf would be a tenth of the cost of a hit. */
static void add_provenance(Reply *reply, const Answer *answer)
{
    char text[160];
    char *at = g_stpcpy(text, answer->forwarded ? "weir; fwd=" : "weir; hit");

    if (answer->forwarded)
        at = g_stpcpy(at, answer->forwarded);
    if (answer->forwarded_status && answer->forwarded_status != reply->status)
        at = append_number(at, "; fwd-status=", answer->forwarded_status);
    if (answer->collapsed)
        at = g_stpcpy(at, "; collapsed");
    if (answer->source == SOURCE_CACHE)
        append_number(at, "; ttl=", ttl_seconds(answer));
    add_own(reply, "Cache-Status", text);
    if (answer->source == SOURCE_CACHE) {
        append_number(text, "", age_seconds(answer));
        add_own(reply, "Age", text);
    }
    add_own(reply, "Via", "1.1 weir");
}

static void add_fields(Reply *reply, const Fields *fields, uint64_t skipped)
{
    for (unsigned i = 0; i < fields->count; i++)
        if (!(skipped & FIELD_BIT(fields->items[i].id)))
            reply_add_field(reply, fields->items[i].name, fields->items[i].value);
}

static void release_spool(void *body)
{
    spool_unref(body);
}

/* A reply that any client could be sent, or NULL if the body has to be streamed. */
static Reply *fixed_reply(Client *client, Spool *body, const View *view)
{
    if (view->decoded || !spool_is_finished(body))
        return NULL;
    if (spool_file(body) >= 0)
        return client_uses_tls(client)
                   ? NULL
                   : reply_from_file(view->status, spool_file(body), view->offset, view->length);
    if (view->length > 0 && !spool_memory(body)) /* in an encrypted file */
        return NULL;

    const char *bytes = view->length > 0 ? (const char *)spool_memory(body) + view->offset : "";
    return reply_from_memory(view->status, (Text){bytes, (size_t)view->length}, release_spool,
                             spool_ref(body));
}

static char *link_through_weir(const char *url, void *data)
{
    const Links *links = data;

    return entrance_link(links->base, links->api, url);
}

typedef struct {
    Client *client;
    const Request *request;
    const Answer *answer;
    const Links *links; /* NULL if there are none to rewrite */
    int64_t size;
    View view;
    bool is_plain, has_body;
} Showing;

static void add_head(Reply *reply, const Showing *showing)
{
    const Answer *answer = showing->answer;
    const Copy *copy = &answer->entry->copy;
    uint64_t skipped = FIELD_BIT(FIELD_CONTENT_LENGTH) |
                       (answer->source == SOURCE_CACHE ? FIELD_BIT(FIELD_AGE) : 0);

    if (showing->is_plain && !showing->links) {
        add_fields(reply, &copy->fields, skipped);
    } else {
        g_auto(Fields) fields = showing->is_plain
                                    ? fields_copy(&copy->fields)
                                    : view_fields(&showing->view, copy, showing->size);
        if (showing->links)
            links_rewrite(&fields, &showing->request->url, link_through_weir,
                          (void *)showing->links);
        add_fields(reply, &fields, skipped);
    }
    if (answer->source != SOURCE_WEIR)
        add_provenance(reply, answer);
    add_fields(reply, &answer->extra, 0);
}

static bool is_reusable(const Showing *showing)
{
    const Answer *answer = showing->answer;

    return showing->is_plain && showing->has_body && !showing->links &&
           answer->source == SOURCE_CACHE && !answer->forwarded && answer->extra.count == 0;
}

static Reply *find_kept(const Presenter *presenter, const Showing *showing)
{
    const Answer *answer = showing->answer;
    const Kept *kept =
        is_reusable(showing) ? g_hash_table_lookup(presenter->kept, answer->entry) : NULL;

    return kept && kept->age == age_seconds(answer) && kept->ttl == ttl_seconds(answer)
               ? kept->reply
               : NULL;
}

/* Keeping every reply of a sweep through many URLs would cost memory and time, and save nothing. */
static bool is_repeat(Presenter *presenter, const Entry *entry)
{
    guint hash = digest_table_hash(&entry->copy.key.url);
    guint *sighting = &presenter->sightings[hash % SIGHTINGS];
    bool seen = *sighting == hash;

    *sighting = hash;
    return seen;
}

/* Only bodies in memory: keeping a file open would hold back the space of an evicted copy. */
static void keep(Presenter *presenter, const Showing *showing, Reply *reply)
{
    const Answer *answer = showing->answer;

    if (!is_reusable(showing) || spool_file(answer->entry->body) >= 0)
        return;
    if (!g_hash_table_contains(presenter->kept, answer->entry)) {
        if (!is_repeat(presenter, answer->entry) ||
            g_hash_table_size(presenter->kept) >= KEPT_REPLY_LIMIT ||
            presenter->kept_bytes > KEPT_BYTES_LIMIT)
            return;
        presenter->kept_bytes += showing->size;
    }
    Kept kept = {entry_ref(answer->entry), age_seconds(answer), ttl_seconds(answer),
                 reply_ref(reply)};
    g_hash_table_insert(presenter->kept, answer->entry, g_memdup2(&kept, sizeof kept));
    if (!presenter->forget.place)
        timer_after(&presenter->forget, span_seconds(1));
}

static Reply *build(Presenter *presenter, const Showing *showing)
{
    const View *view = &showing->view;
    Spool *body = showing->answer->entry->body;
    Reply *fixed = showing->has_body ? fixed_reply(showing->client, body, view) : NULL;
    Reply *reply = fixed;

    if (!reply)
        reply = showing->has_body ? stream_reply(presenter->loop, showing->client, body, view)
                                  : reply_without_body(view->status, view->length);
    add_head(reply, showing);
    if (fixed)
        keep(presenter, showing, reply);
    return reply;
}

static int64_t size_of(const Request *request, const Answer *answer)
{
    Spool *body = answer->entry->body;

    if (answer->source != SOURCE_ORIGIN)
        return spool_size(body);
    /* A HEAD or a conditional request that went upstream as it was brings only a length. */
    bool bodiless =
        !answer->is_whole && (request_is(request, "HEAD") || answer->entry->copy.status == 304);
    return spool_is_finished(body) && !bodiless ? spool_size(body) : answer->length;
}

void presenter_reply(Presenter *presenter, Client *client, const Request *request,
                     const Answer *answer, const Links *links)
{
    const Copy *copy = &answer->entry->copy;
    Showing showing = {
        .client = client, .request = request, .answer = answer, .size = size_of(request, answer)};

    if (links && answer->source != SOURCE_WEIR && links_present(&copy->fields))
        showing.links = links;
    showing.view = answer->is_whole ? view_choose(request, copy, showing.size)
                                    : (View){.status = copy->status, .length = showing.size};
    showing.is_plain = !answer->is_whole || view_is_plain(&showing.view, copy);
    showing.has_body = showing.view.status != 304 && !request_is(request, "HEAD");

    Reply *kept = find_kept(presenter, &showing);
    g_autoptr(Reply) built = kept ? NULL : build(presenter, &showing);
    client_reply(client, kept ? kept : built);
}

static void format_fields(GString *text, const Fields *fields)
{
    for (unsigned i = 0; i < fields->count; i++)
        if (fields->items[i].id != FIELD_CONNECTION)
            g_string_append_printf(text, "%s: %s\r\n", fields->items[i].name.data,
                                   fields->items[i].value.data);
}

char *presenter_format(const Answer *answer)
{
    const Entry *entry = answer->entry;
    int size = (int)spool_size(entry->body);
    GString *text = g_string_new(NULL);

    g_string_printf(text, "HTTP/1.1 %d %s\r\n", entry->copy.status,
                    reply_reason(entry->copy.status));
    format_fields(text, &entry->copy.fields);
    format_fields(text, &answer->extra);
    g_string_append_printf(text, "Connection: close\r\nContent-Length: %d\r\n\r\n%.*s", size, size,
                           (const char *)spool_memory(entry->body));
    return g_string_free(text, FALSE);
}
