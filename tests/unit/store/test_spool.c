#include "base/error.h"
#include "folders.h"
#include "store/entry.h"

static void append(Spool *spool, const char *text)
{
    g_assert_true(spool_append(spool, text, strlen(text), NULL));
}

static GBytes *noise(size_t size)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    char *bytes = g_malloc(size);

    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)g_rand_int(random);
    return g_bytes_new_take(bytes, size);
}

static Spool *spool_with(GBytes *bytes, bool plain)
{
    const size_t step = 70001;
    const char *data = g_bytes_get_data(bytes, NULL);
    Spool *spool = spool_new();

    if (plain)
        spool_allow_plain(spool);
    for (size_t at = 0, size = g_bytes_get_size(bytes); at < size; at += step)
        g_assert_true(spool_append(spool, data + at, MIN(step, size - at), NULL));
    spool_finish(spool);
    return spool;
}

static void test_last_byte_waits_for_finish(void)
{
    g_autoptr(Spool) spool = spool_new();
    char buffer[8];

    g_assert_cmpint(spool_read(spool, 0, buffer, 8), ==, SPOOL_WAIT);
    append(spool, "abc");
    g_assert_cmpint(spool_read(spool, 0, buffer, 8), ==, 2);
    spool_close(spool);
    g_assert_cmpint(spool_read(spool, 2, buffer, 8), ==, SPOOL_WAIT);
    spool_finish(spool);
    spool_break(spool);
    g_assert_cmpint(spool_read(spool, 2, buffer, 8), ==, 1);
    g_assert_cmpint(buffer[0], ==, 'c');
    g_assert_cmpint(spool_read(spool, 3, buffer, 8), ==, SPOOL_END);
}

static void test_stream_withholds_only_its_end(void)
{
    g_autoptr(Spool) spool = spool_new();
    char buffer[8];

    spool_release_last_byte(spool);
    append(spool, "abc");
    g_assert_cmpint(spool_read(spool, 0, buffer, 8), ==, 3);
    spool_close(spool);
    g_assert_cmpint(spool_read(spool, 3, buffer, 8), ==, SPOOL_WAIT);
}

static void test_broken_body_never_looks_whole(void)
{
    g_autoptr(Spool) spool = spool_new();
    char buffer[8];

    append(spool, "abc");
    spool_break(spool);
    spool_finish(spool);
    g_assert_false(spool_is_finished(spool));
    g_assert_cmpint(spool_read(spool, 0, buffer, 8), ==, 2);
    g_assert_cmpint(spool_read(spool, 2, buffer, 8), ==, SPOOL_BROKEN);
}

static void count(void *counter)
{
    ++*(int *)counter;
}

static void test_each_reader_wakes_once_in_its_time(void)
{
    g_autoptr(Spool) spool = spool_new();
    int near = 0, far = 0, late = 0;

    spool_notify(spool, 0, count, &near);
    spool_notify(spool, 100, count, &far);
    append(spool, "a");
    g_assert_cmpint(near, ==, 0);
    append(spool, "b");
    append(spool, "c");
    g_assert_cmpint(near, ==, 1);
    g_assert_cmpint(far, ==, 0);
    spool_notify(spool, 0, count, &late);
    g_assert_cmpint(late, ==, 1);
    spool_finish(spool);
    g_assert_cmpint(far, ==, 1);
    g_assert_false(spool_is_shared(spool));
}

static void test_spills_just_past_the_limit(void)
{
    for (size_t size = SPOOL_MEMORY_LIMIT; size <= SPOOL_MEMORY_LIMIT + 1; size++) {
        g_autoptr(GBytes) bytes = noise(size);
        g_autoptr(Spool) spool = spool_with(bytes, true);
        g_autoptr(GBytes) back = spool_peek(spool, false, SIZE_MAX);

        g_assert_cmpint(spool_file(spool) >= 0, ==, size > SPOOL_MEMORY_LIMIT);
        g_assert_cmpint(spool_memory(spool) == NULL, ==, size > SPOOL_MEMORY_LIMIT);
        g_assert_true(g_bytes_equal(bytes, back));
        g_assert_true(digest_equal(spool_digest(spool),
                                   digest_of(NULL, g_bytes_get_data(bytes, NULL), size)));
    }
}

static void test_file_is_encrypted_by_default(void)
{
    g_autoptr(GBytes) bytes = noise(SPOOL_MEMORY_LIMIT + 100000);
    g_autoptr(Spool) spool = spool_with(bytes, false);
    const char *data = g_bytes_get_data(bytes, NULL);
    char buffer[33];

    g_assert_cmpint(spool_file(spool), ==, -1);
    for (int64_t at = 0; at < SPOOL_MEMORY_LIMIT + 99000; at += 49999) {
        g_assert_cmpint(spool_read(spool, at, buffer, 33), ==, 33);
        g_assert_cmpmem(buffer, 33, data + at, 33);
        g_assert_cmpint(pread(spill_descriptor(spool_spill(spool)), buffer, 33, at), ==, 33);
        g_assert_cmpint(memcmp(buffer, data + at, 33), !=, 0);
    }
}

static void *read_all(void *spool)
{
    GString *all = g_string_new(NULL);
    char buffer[5000];
    ssize_t size;

    while ((size = spool_read(spool, (int64_t)all->len, buffer, sizeof buffer)) != SPOOL_END)
        g_string_append_len(all, buffer, MAX(size, 0));
    return g_string_free_to_bytes(all);
}

static void test_reader_follows_the_move_to_a_file(void)
{
    g_autoptr(GBytes) bytes = noise(1500 * 1000);
    g_autoptr(Spool) spool = spool_new();
    GThread *reader = g_thread_new("reader", read_all, spool);

    for (int i = 0; i < 1500; i++)
        spool_append(spool, (const char *)g_bytes_get_data(bytes, NULL) + i * 1000, 1000, NULL);
    spool_finish(spool);
    g_autoptr(GBytes) back = g_thread_join(reader);
    g_assert_true(g_bytes_equal(bytes, back));
}

static void test_many_bodies_spill_early(void)
{
    g_autoptr(GBytes) large = noise(SPOOL_MEMORY_LIMIT);
    g_autoptr(GBytes) medium = noise(SPOOL_SMALL + 1);
    g_autoptr(GBytes) small = noise(SPOOL_SMALL);
    g_autoptr(GPtrArray) held = g_ptr_array_new_with_free_func((GDestroyNotify)spool_unref);

    for (int i = 0; i < SPOOLS_MEMORY_LIMIT / SPOOL_MEMORY_LIMIT; i++)
        g_ptr_array_add(held, spool_with(large, true));
    g_ptr_array_add(held, spool_with(small, true));
    g_assert_nonnull(spool_memory(held->pdata[held->len - 1]));

    g_autoptr(Spool) spilt = spool_with(medium, false);
    g_autoptr(Entry) entry = entry_new((Copy){0}, spilt);
    g_autoptr(Entry) compact = entry_compact(entry);
    g_assert_null(spool_memory(spilt));
    g_assert_cmpmem(spool_memory(compact->body), SPOOL_SMALL + 1, g_bytes_get_data(medium, NULL),
                    SPOOL_SMALL + 1);

    g_ptr_array_set_size(held, 0);
    g_autoptr(Spool) later = spool_with(medium, false);
    g_assert_nonnull(spool_memory(later));
}

static void test_files_have_a_joint_limit(void)
{
    g_autoptr(GBytes) bytes = noise(SPOOL_MEMORY_LIMIT + 1);
    g_autoptr(GError) error = NULL;
    g_autoptr(Spool) second = spool_new();

    spill_set_limit(2 * (SPOOL_MEMORY_LIMIT + 1));
    Spool *first = spool_with(bytes, true);
    g_assert_true(
        spool_append(second, g_bytes_get_data(bytes, NULL), SPOOL_MEMORY_LIMIT + 1, NULL));
    g_assert_false(spool_append(second, "x", 1, &error));
    g_assert_error(error, WEIR_ERROR, ERROR_TOO_LARGE);
    spool_unref(first);
    append(second, "x");
    spill_set_limit(INT64_MAX);
}

static void test_full_disk_is_named(void)
{
    g_autoptr(GBytes) bytes = noise(SPOOL_MEMORY_LIMIT + 1);
    g_autoptr(GError) error = NULL;
    g_autoptr(Spool) spool = spool_new();

    limit_files_to(100000);
    spool_append(spool, g_bytes_get_data(bytes, NULL), SPOOL_MEMORY_LIMIT + 1, &error);
    limit_files_to(RLIM_INFINITY);
    g_assert_error(error, WEIR_ERROR, ERROR_NO_SPACE);
}

static void test_peek_decodes_no_more_than_asked(void)
{
    static const char hello[] = "\x1f\x8b\x08\0\0\0\0\0\0\x03\xcb\x48\xcd\xc9\xc9\x07\0"
                                "\x86\xa6\x10\x36\x05\0\0\0";
    g_autoptr(Spool) spool = spool_of(hello, sizeof hello - 1);
    g_autoptr(GBytes) part = spool_peek(spool, true, 4);

    g_assert_cmpmem(g_bytes_get_data(part, NULL), g_bytes_get_size(part), "hell", 4);
}

int main(int argc, char **argv)
{
    g_autoptr(Folder) folder = folder_new();

    g_test_init(&argc, &argv, NULL);
    spill_set_folder(folder);
    g_test_add_func("/spool/last-byte-waits-for-finish", test_last_byte_waits_for_finish);
    g_test_add_func("/spool/stream-withholds-only-its-end", test_stream_withholds_only_its_end);
    g_test_add_func("/spool/broken-body-never-looks-whole", test_broken_body_never_looks_whole);
    g_test_add_func("/spool/each-reader-wakes-once-in-its-time",
                    test_each_reader_wakes_once_in_its_time);
    g_test_add_func("/spool/spills-just-past-the-limit", test_spills_just_past_the_limit);
    g_test_add_func("/spool/file-is-encrypted-by-default", test_file_is_encrypted_by_default);
    g_test_add_func("/spool/reader-follows-the-move-to-a-file",
                    test_reader_follows_the_move_to_a_file);
    g_test_add_func("/spool/many-bodies-spill-early", test_many_bodies_spill_early);
    g_test_add_func("/spool/files-have-a-joint-limit", test_files_have_a_joint_limit);
    g_test_add_func("/spool/full-disk-is-named", test_full_disk_is_named);
    g_test_add_func("/spool/peek-decodes-no-more-than-asked", test_peek_decodes_no_more_than_asked);
    return g_test_run();
}
