#include "rig.h"
#include "store/codec.h"
#include "store/db.h"

#define A "https://a.test/a"
#define B "https://a.test/b"

static void test_copy_is_found_at_once_and_after_restart(void)
{
    g_autoptr(Rig) rig = rig_new(CHEAP);
    g_autoptr(Caller) caller = rig_caller(rig, A, "", NULL);
    g_autoptr(Spool) body = body_of("one", 3, true);

    g_assert_null(cache_find(rig->cache, &caller->lookup).entry);
    rig_put(rig, caller, FRESH "\nX-Empty:\nDate: " NOON, body, false);
    g_autoptr(Entry) before = cache_find(rig->cache, &caller->lookup).entry;
    g_autoptr(GBytes) expected = codec_encode(&before->copy);

    rig_restart(rig);
    g_autoptr(Caller) again = rig_caller(rig, A, "", NULL);
    Found found = cache_find(rig->cache, &again->lookup);
    g_autoptr(GBytes) loaded = codec_encode(&found.entry->copy);
    g_assert_true(g_bytes_equal(expected, loaded));
    assert_fields(&found.entry->copy.fields, FRESH "\nX-Empty: \nDate: " NOON);
    g_assert_cmpstr(text_in(found), ==, "one");
    g_assert_null(load(rig, B));
}

static void test_encoding_is_whole_or_refused(void)
{
    g_autoptr(Caller) caller = caller_new(COSTLY, "Accept-Encoding: gzip");
    g_auto(Copy) copy = answer(caller, FRESH);
    g_auto(Copy) decoded = {0};
    g_autoptr(GBytes) bytes = codec_encode(&copy);
    const char *data = g_bytes_get_data(bytes, NULL);

    for (size_t size = 0; size < g_bytes_get_size(bytes); size++)
        g_assert_false(codec_decode((Text){data, size}, &decoded));
    g_assert_true(codec_decode((Text){data, g_bytes_get_size(bytes)}, &decoded));
    g_assert_true(decoded.asked_gzip && decoded.is_costly && decoded.is_data);
    g_assert_cmpint(decoded.sent.uptime.us, ==, copy.sent.uptime.us);
    assert_fields(&decoded.fields, FRESH "\nDate: " NOON);
}

static void test_bodies_of_every_kind_survive(void)
{
    static const size_t sizes[] = {0, 1, 3072, 3073, MIB, MIB + 1};
    g_autoptr(Rig) rig = rig_new(CHEAP);

    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
        store_sized(rig, url_numbered("a.test", (int)i), "", FRESH, sizes[i] ? "x" : "", sizes[i]);
    rig_restart(rig);
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
        g_assert_cmpstr(load(rig, url_numbered("a.test", (int)i)), ==, sizes[i] ? "x" : "");
}

static void test_file_is_verified_once_then_served_by_descriptor(void)
{
    g_autoptr(Rig) rig = rig_new(CHEAP);

    store_sized(rig, A, "", FRESH, "large", LARGE);
    rig_restart(rig);
    g_autoptr(Caller) caller = rig_caller(rig, A, "", NULL);
    g_assert_null(cache_find(rig->cache, &caller->lookup).entry);
    g_assert_cmpstr(load(rig, A), ==, "large");
    g_autoptr(Entry) entry = cache_find(rig->cache, &caller->lookup).entry;
    g_assert_cmpint(spool_file(entry->body), >=, 0);
}

static void test_revalidated_file_is_kept_once(void)
{
    g_autoptr(Rig) rig = rig_new(CHEAP);
    g_autoptr(Caller) caller = rig_caller(rig, A, "", NULL);
    g_autoptr(Spool) body = body_of("large", LARGE, true);

    rig_put(rig, caller, FRESH, body, true);
    rig_put(rig, caller, FRESH, body, true);
    invalidate(rig, A);
    settle(rig);
    rig_put(rig, caller, FRESH, body, true); /* the file has lost its last name by now */
    rig_restart(rig);
    g_assert_cmpstr(load(rig, A), ==, "large");
    g_assert_cmpint(folder_size(rig->state), <, 2 * LARGE);
}

static void test_large_body_made_in_memory_is_stored(void)
{
    g_autoptr(Rig) rig = rig_new(CHEAP);
    g_autoptr(Caller) caller = rig_caller(rig, A, "", NULL);
    g_autofree char *dots = g_strnfill(LARGE, '.');
    g_autoptr(Spool) body = spool_of(dots, LARGE);

    rig_put(rig, caller, FRESH, body, true);
    rig_restart(rig);
    g_assert_cmpstr(load(rig, A), ==, "");
}

static void test_variants_are_apart_and_replace_their_own(void)
{
    g_autoptr(Rig) rig = rig_new(CHEAP);
    const char *varies = FRESH "\nVary: X-Colour";

    store_sized(rig, A, "X-Colour: red", varies, "red", 9);
    store_sized(rig, A, "X-Colour: blue", varies, "blue", 9);
    store_sized(rig, A, "X-Colour: red\nX-Other: 1", varies, "redder", 9);
    for (int run = 0; run < 2; run++) {
        g_autoptr(Caller) green = rig_caller(rig, A, "X-Colour: green", NULL);
        Found found = rig_load(rig, green);

        g_assert_true(!found.entry && found.other_variants);
        g_assert_cmpstr(load_as(rig, A, "X-Colour: red"), ==, "redder");
        g_assert_cmpstr(load_as(rig, A, "X-Colour: blue"), ==, "blue");
        settle(rig);
        g_assert_cmpint(cache_usage(rig->cache).entries, ==, 2);
        rig_restart(rig);
    }
}

static void test_oldest_variant_goes_past_the_limit(void)
{
    g_autoptr(Rig) rig = rig_new(CHEAP);

    for (int i = 0; i <= CACHE_VARIANT_LIMIT; i++) {
        g_autofree char *request = g_strdup_printf("Authorization: user%d", i);

        if (i == CACHE_VARIANT_LIMIT)
            rig_restart(rig);
        store_sized(rig, A, request, FRESH, "mine", 9);
    }
    g_assert_null(load_as(rig, A, "Authorization: user0"));
    g_assert_cmpstr(load_as(rig, A, "Authorization: user1"), ==, "mine");
    g_assert_cmpint(cache_usage(rig->cache).entries, ==, CACHE_VARIANT_LIMIT);
}

static int64_t lifetime_of(Rig *rig, const char *url)
{
    g_autoptr(Caller) caller = rig_caller(rig, url, "", NULL);
    Found found = cache_find(rig->cache, &caller->lookup);

    entry_unref(found.entry);
    return span_ceil_seconds(found.freshness.lifetime);
}

static void test_new_rules_change_freshness(void)
{
    g_autoptr(Rig) rig = rig_new("fresh = 10m");

    store(rig, A, "one");
    g_assert_cmpint(lifetime_of(rig, A), ==, 600);
    rig_configure(rig, "fresh = 1m");
    g_assert_cmpint(lifetime_of(rig, A), ==, 60);
}

static void test_invalidation_is_at_once_and_in_order(void)
{
    g_autoptr(Rig) rig = rig_new(CHEAP);

    for (int i = 0; i < 20; i++) {
        store(rig, A, "old");
        invalidate(rig, A);
        g_assert_null(load(rig, A));
    }
    store(rig, B, "old");
    invalidate(rig, B);
    store(rig, B, "new");
    rig_restart(rig);
    g_assert_null(load(rig, A));
    g_assert_cmpstr(load(rig, B), ==, "new");
}

static void test_later_changes_pass_a_large_body(void)
{
    g_autoptr(Rig) rig = rig_new(CHEAP);
    g_autoptr(Caller) a = rig_caller(rig, A, "X-Api-Key: sesame", NULL);
    g_autoptr(Caller) b = rig_caller(rig, B, "X-Api-Key: sesame", NULL);
    g_autoptr(Spool) body = body_of("large", 3 * MIB, false);

    rig_put(rig, a, FRESH, body, false);
    rig_put(rig, b, FRESH, body, false);
    invalidate(rig, A);
    store_sized(rig, B, "X-Api-Key: sesame", FRESH, "small", 9);
    rig_restart(rig);
    g_assert_null(load_as(rig, A, "X-Api-Key: sesame"));
    g_assert_cmpstr(load_as(rig, B, "X-Api-Key: sesame"), ==, "small");
}

static void test_slow_load_takes_in_an_invalidation(void)
{
    g_autoptr(Rig) rig = rig_new(CHEAP);

    store_sized(rig, A, "", FRESH, "large", LARGE);
    rig_restart(rig);
    g_autoptr(Caller) caller = rig_caller(rig, A, "", NULL);
    cache_load(rig->cache, &caller->lookup, rig_on_found, rig);
    invalidate(rig, A);
    loop_run(rig->loop);
    g_assert_null(rig->found.entry);
}

static void never(void *data G_GNUC_UNUSED)
{
    g_assert_not_reached();
}

static void test_no_callback_follows_closing(void)
{
    g_autoptr(Rig) rig = rig_new(CHEAP);
    g_autoptr(Caller) caller = rig_caller(rig, A, "", NULL);
    g_autoptr(Spool) body = body_of("one", 3, true);
    g_autoptr(Entry) entry = entry_new(answer(caller, FRESH), body);

    cache_put(rig->cache, &caller->lookup, entry, never, NULL);
    rig_restart(rig);
    settle(rig);
    g_assert_cmpstr(load(rig, A), ==, "one");
}

static void test_recent_copies_are_listed(void)
{
    g_autoptr(Rig) rig = rig_new("fresh = 10m");

    store(rig, A, "one");
    store(rig, B, "two");
    store(rig, A "?apikey=sesame", "three");
    g_autoptr(GPtrArray) recent = cache_recent(rig->cache, 2);
    const Listing *newest = recent->pdata[0];
    g_assert_cmpint(recent->len, ==, 2);
    g_assert_cmpstr(newest->url, ==, A "?apikey=REDACTED");
    g_assert_cmpint(newest->status, ==, 200);
    g_assert_cmpint(newest->size, ==, 5);
    g_assert_cmpint(wall_since(newest->expires, newest->sent).us, ==, span_minutes(10).us);
}

static const char *inspect(Rig *rig, const char *url, GError **error)
{
    g_autoptr(Request) request = request_new("GET", url, &(Fields){0}, NULL);
    Found found;

    cache_inspect(rig->state, request, route_of(rig->config, url), &found, error);
    return text_in(found);
}

static void test_inspection_needs_no_ownership(void)
{
    g_autoptr(Rig) rig = rig_new(CHEAP);

    store(rig, A, "one");
    store_sized(rig, B, "", FRESH, "large", LARGE);
    g_assert_cmpstr(inspect(rig, A, NULL), ==, "one");
    rig_close(rig);
    int64_t size = folder_size(rig->state);
    g_assert_cmpstr(inspect(rig, B, NULL), ==, "large");
    g_assert_null(inspect(rig, A "?other", NULL));
    g_assert_cmpint(folder_size(rig->state), ==, size);
}

static void test_newer_format_is_refused_and_left_alone(void)
{
    g_autoptr(Rig) rig = rig_new(CHEAP);
    g_autoptr(GError) error = NULL;

    rig_close(rig);
    db_delete(rig->db);
    Db *db = db_open(rig->db, DB_WRITE, NULL, NULL);
    g_assert_true(db_require_format(db, 2, "CREATE TABLE from_the_future (x)", NULL));
    db_close(db);

    g_assert_null(cache_open(rig->loop, rig->state, NULL, rig->bounds, &error));
    g_assert_error(error, WEIR_ERROR, ERROR_TOO_NEW);
    g_clear_error(&error);
    inspect(rig, A, &error);
    g_assert_error(error, WEIR_ERROR, ERROR_TOO_NEW);
    g_assert_true(folder_reveals(rig->state, "from_the_future"));
}

static void test_memory_keeps_to_its_bound(void)
{
    g_autoptr(Rig) rig = rig_bounded(CHEAP, 100 * KIB, 64 * MIB);

    fill(rig, "a.test", 300, FRESH, KIB);
    g_assert_cmpint(count_kept(rig, "a.test", 300), ==, 300);
    CacheUsage usage = cache_usage(rig->cache);
    g_assert_cmpint(usage.memory_bytes, <=, 100 * KIB);
    g_assert_cmpint(usage.memory_entries, >, 50);
    g_assert_cmpint(usage.entries, ==, 300);
}

static bool stays_in_memory(Rig *rig, const char *url, int sweep)
{
    g_autoptr(Caller) caller = rig_caller(rig, url, "", NULL);
    g_autoptr(Entry) before = rig_load(rig, caller).entry;

    g_assert_cmpint(count_kept(rig, "sweep.test", sweep), ==, sweep);
    g_autoptr(Entry) later = rig_load(rig, caller).entry;
    return before == later;
}

static void test_sweep_leaves_what_is_in_use_in_memory(void)
{
    g_autoptr(Rig) rig = rig_bounded(CHEAP, 100 * KIB, 64 * MIB);

    fill(rig, "sweep.test", 300, FRESH, KIB);
    rig_restart(rig);
    g_assert_true(stays_in_memory(rig, url_numbered("sweep.test", 0), 200));
    g_assert_false(stays_in_memory(rig, url_numbered("sweep.test", 299), 0));
    g_assert_true(stays_in_memory(rig, url_numbered("sweep.test", 299), 0));
}

static void test_memory_alone_prefers_the_costly(void)
{
    g_autoptr(Rig) rig = rig_bounded(COSTLY, 400 * KIB, 0);

    fill(rig, "costly.test", 20, FRESH, KIB);
    rig_configure(rig, CHEAP);
    fill(rig, "cheap.test", 800, FRESH, KIB);
    g_assert_cmpint(count_kept(rig, "costly.test", 20), ==, 20);
    g_assert_cmpint(count_kept(rig, "cheap.test", 800), <, 400);
}

static void test_disk_evicts_stale_then_cheap_then_costly(void)
{
    g_autoptr(Rig) rig = rig_bounded(COSTLY, 0, 2 * MIB);

    fill(rig, "costly.test", 30, FRESH, 20 * KIB);
    fill(rig, "stale.test", 30, "Cache-Control: max-age=0", 20 * KIB);
    rig_configure(rig, CHEAP);
    fill(rig, "cheap.test", 40, FRESH, 20 * KIB);
    g_assert_cmpint(count_kept(rig, "cheap.test", 40), ==, 40);
    g_assert_cmpint(count_kept(rig, "stale.test", 30), <, 30);

    fill(rig, "flood.test", 200, FRESH, 20 * KIB);
    g_assert_cmpint(count_kept(rig, "stale.test", 30) + count_kept(rig, "cheap.test", 40), ==, 0);
    g_assert_cmpint(count_kept(rig, "costly.test", 30), ==, 30);

    rig_configure(rig, COSTLY);
    fill(rig, "later.test", 100, FRESH, 20 * KIB);
    g_assert_cmpint(count_kept(rig, "costly.test", 30), ==, 0);
    g_assert_nonnull(load(rig, url_numbered("later.test", 99)));
    g_assert_cmpint(folder_size(rig->state), <=, 2 * MIB * 11 / 10);
}

static void await_size(Rig *rig, int64_t size)
{
    for (int turn = 0; turn < 100 && folder_size(rig->state) > size; turn++)
        settle(rig);
    g_assert_cmpint(folder_size(rig->state), <=, size);
}

static void test_rows_make_way_for_files_and_a_lower_bound(void)
{
    g_autoptr(Rig) rig = rig_bounded(CHEAP, 0, 6 * MIB);

    fill(rig, "rows.test", 80, FRESH, 64 * KIB);
    fill(rig, "files.test", 6, FRESH, LARGE);
    await_size(rig, 6 * MIB);
    g_assert_cmpint(count_kept(rig, "files.test", 6), ==, 5);
    cache_set_bounds(rig->cache, (CacheBounds){0, 2 * MIB, 4 * MIB});
    await_size(rig, 2 * MIB);
    g_assert_cmpint(count_kept(rig, "files.test", 6), ==, 1);
}

static void test_oversized_body_displaces_nothing(void)
{
    g_autoptr(Rig) rig = rig_bounded(CHEAP, 0, 2 * MIB);

    store(rig, A, "one");
    store_sized(rig, B, "", FRESH, "more than disk", 3 * MIB);
    g_assert_null(load(rig, B));
    cache_set_bounds(rig->cache, (CacheBounds){MIB, 2 * MIB, 100});
    store_sized(rig, B, "", FRESH, "past max-object", 101);
    g_assert_null(load(rig, B));
    store_sized(rig, B, "", FRESH, "just fits", 100);
    g_assert_cmpstr(load(rig, B), ==, "just fits");
    g_assert_cmpstr(load(rig, A), ==, "one");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/cache/copy-is-found-at-once-and-after-restart",
                    test_copy_is_found_at_once_and_after_restart);
    g_test_add_func("/cache/encoding-is-whole-or-refused", test_encoding_is_whole_or_refused);
    g_test_add_func("/cache/bodies-of-every-kind-survive", test_bodies_of_every_kind_survive);
    g_test_add_func("/cache/file-is-verified-once-then-served-by-descriptor",
                    test_file_is_verified_once_then_served_by_descriptor);
    g_test_add_func("/cache/revalidated-file-is-kept-once", test_revalidated_file_is_kept_once);
    g_test_add_func("/cache/large-body-made-in-memory-is-stored",
                    test_large_body_made_in_memory_is_stored);
    g_test_add_func("/cache/variants-are-apart-and-replace-their-own",
                    test_variants_are_apart_and_replace_their_own);
    g_test_add_func("/cache/oldest-variant-goes-past-the-limit",
                    test_oldest_variant_goes_past_the_limit);
    g_test_add_func("/cache/new-rules-change-freshness", test_new_rules_change_freshness);
    g_test_add_func("/cache/invalidation-is-at-once-and-in-order",
                    test_invalidation_is_at_once_and_in_order);
    g_test_add_func("/cache/later-changes-pass-a-large-body", test_later_changes_pass_a_large_body);
    g_test_add_func("/cache/slow-load-takes-in-an-invalidation",
                    test_slow_load_takes_in_an_invalidation);
    g_test_add_func("/cache/no-callback-follows-closing", test_no_callback_follows_closing);
    g_test_add_func("/cache/recent-copies-are-listed", test_recent_copies_are_listed);
    g_test_add_func("/cache/inspection-needs-no-ownership", test_inspection_needs_no_ownership);
    g_test_add_func("/cache/newer-format-is-refused-and-left-alone",
                    test_newer_format_is_refused_and_left_alone);
    g_test_add_func("/cache/memory-keeps-to-its-bound", test_memory_keeps_to_its_bound);
    g_test_add_func("/cache/sweep-leaves-what-is-in-use-in-memory",
                    test_sweep_leaves_what_is_in_use_in_memory);
    g_test_add_func("/cache/memory-alone-prefers-the-costly", test_memory_alone_prefers_the_costly);
    g_test_add_func("/cache/disk-evicts-stale-then-cheap-then-costly",
                    test_disk_evicts_stale_then_cheap_then_costly);
    g_test_add_func("/cache/rows-make-way-for-files-and-a-lower-bound",
                    test_rows_make_way_for_files_and_a_lower_bound);
    g_test_add_func("/cache/oversized-body-displaces-nothing",
                    test_oversized_body_displaces_nothing);
    return g_test_run();
}
