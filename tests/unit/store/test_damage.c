#include "rig.h"
#include "store/db.h"

#define A "https://a.test/a"
#define B "https://a.test/b"

static void assert_works(Rig *rig)
{
    store(rig, B, "afterwards");
    rig_restart(rig);
    g_assert_cmpstr(load(rig, B), ==, "afterwards");
}

static void test_flipped_bit_costs_one_copy(void)
{
    static const char *const places[] = {"first body", "first field", "a.test/first"};

    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autoptr(Rig) rig = rig_new(CHEAP);

        store_sized(rig, "https://a.test/first", "", FRESH "\nX: first field", "first body", 20);
        store(rig, A, "second");
        rig_close(rig);
        file_flip_bit(rig->db, file_find(rig->db, places[i]));
        rig_open(rig);
        g_assert_null(load(rig, "https://a.test/first"));
        g_assert_cmpstr(load(rig, A), ==, "second");
        settle(rig);
        g_assert_cmpint(cache_usage(rig->cache).entries, ==, 1);
    }
}

static void test_record_under_another_url_is_refused(void)
{
    g_autoptr(Rig) rig = rig_new(CHEAP);

    store(rig, A, "a");
    store(rig, B, "b");
    rig_close(rig);
    db_close(db_open(rig->db, DB_WRITE,
                     "UPDATE copies SET url = (SELECT url FROM copies ORDER BY id LIMIT 1)", NULL));
    rig_open(rig);
    g_assert_cmpstr(load(rig, A), ==, "a");
    g_assert_null(load(rig, B));
}

static void test_flipped_version_is_damage_not_a_newer_format(void)
{
    enum { USER_VERSION = 63 };
    g_autoptr(Rig) rig = rig_new(CHEAP);

    rig_close(rig);
    file_flip_bit(rig->db, USER_VERSION);
    rig_open(rig);
    assert_works(rig);
}

static void damage_at_random(const char *path, GRand *random)
{
    GStatBuf status;

    g_assert_cmpint(g_stat(path, &status), ==, 0);
    int size = (int)status.st_size, page = g_rand_int_range(random, 0, size / 4096) * 4096;
    switch (g_rand_int_range(random, 0, 4)) {
    case 0:
        g_assert_cmpint(truncate(path, g_rand_int_range(random, 0, size)), ==, 0);
        break;
    case 1: /* where a page says what it is and where its cells are */
        for (int i = 0; i < 4; i++)
            file_flip_bit(path, page + g_rand_int_range(random, 0, page ? 24 : 120));
        break;
    default:
        for (int i = g_rand_int_range(random, 1, 60); i > 0; i--)
            file_flip_bit(path, g_rand_int_range(random, 0, size));
    }
}

static void test_random_damage_costs_only_copies(void)
{
    for (unsigned seed = 0; seed < (g_getenv("WEIR_LONG") ? 2000 : 24); seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(Rig) rig = rig_bounded(CHEAP, 0, 64 * MIB);

        fill(rig, "a.test", 30, FRESH, seed % 3 ? 500 : 5000);
        rig_restart(rig);
        if (seed % 2)
            rig_close(rig);
        damage_at_random(rig->db, random);
        if (seed % 2)
            rig_open(rig);
        count_kept(rig, "a.test", 30);
        g_ptr_array_unref(cache_recent(rig->cache, 10));
        purge(rig, (Purge){.glob = "/1*"});
        g_assert_false(rig->purge_failed);
        fill(rig, "a.test", 30, FRESH, 500);
        count_kept(rig, "a.test", 30);
        settle(rig);
        assert_works(rig);
    }
}

static void test_deleted_file_is_made_again(void)
{
    g_autoptr(Rig) rig = rig_new(CHEAP);

    store(rig, A, "one");
    g_unlink(rig->db);
    settle(rig);
    g_assert_cmpstr(load(rig, A), ==, "one");
    assert_works(rig);
}

static void test_damaged_secret_is_replaced(void)
{
    g_autoptr(Rig) rig = rig_new(CHEAP);
    g_autofree char *path = g_build_filename(rig->state, "cache.key", NULL);

    store(rig, A, "one");
    file_flip_bit(path, 3);
    rig_restart(rig);
    g_assert_null(load(rig, A));
    assert_works(rig);
}

static char *only_body(Rig *rig)
{
    g_autofree char *folder = g_build_filename(rig->state, "bodies", NULL);
    g_autoptr(GPtrArray) paths = folder_list(folder);

    g_assert_cmpint(paths->len, ==, 1);
    return g_strdup(paths->pdata[0]);
}

static void test_damaged_body_file_is_never_served(void)
{
    g_autoptr(Rig) rig = rig_new(CHEAP);

    for (int way = 0; way < 5; way++) {
        store_sized(rig, A, "", FRESH, "large", LARGE);
        g_autofree char *path = only_body(rig);
        if (way >= 2)
            rig_restart(rig);
        if (way == 4)
            g_unlink(path);
        else if (way % 2)
            g_assert_cmpint(truncate(path, MIB), ==, 0);
        else
            file_flip_bit(path, 1000);
        g_assert_null(load(rig, A));
        settle(rig);
        g_assert_cmpint(cache_usage(rig->cache).entries, ==, 0);
    }
}

static void test_body_without_a_row_is_deleted(void)
{
    g_autoptr(Rig) rig = rig_new(CHEAP);
    g_autofree char *stray = g_build_filename(rig->state, "bodies", "17", NULL);

    store_sized(rig, A, "", FRESH, "large", LARGE);
    g_assert_true(g_file_set_contents(stray, "left by a crash", -1, NULL));
    rig_restart(rig);
    settle(rig);
    g_assert_false(g_file_test(stray, G_FILE_TEST_EXISTS));
    g_assert_cmpstr(load(rig, A), ==, "large");
}

static void test_full_disk_keeps_old_copies_and_new_ones_in_memory(void)
{
    g_autoptr(Rig) rig = rig_new(CHEAP);

    store(rig, A, "before");
    rig_restart(rig);
    limit_files_to(100 * KIB);
    fill(rig, "a.test", 10, FRESH, 200 * KIB);
    g_assert_cmpint(count_kept(rig, "a.test", 10), ==, 10);
    limit_files_to(RLIM_INFINITY);
    assert_works(rig);
    g_assert_cmpstr(load(rig, A), ==, "before");
}

/* In a process of its own, since no output can be written either. */
static void test_outdated_copy_goes_even_on_a_full_disk(void)
{
    if (!g_test_subprocess()) {
        g_test_trap_subprocess(NULL, 0, 0);
        g_test_trap_assert_passed();
        g_test_trap_assert_stderr("*outdated copy cannot be removed*");
        return;
    }
    g_autoptr(Rig) rig = rig_new(CHEAP);

    store(rig, A, "outdated");
    limit_files_to(0);
    purge(rig, (Purge){.glob = "*"});
    g_assert_true(rig->purge_failed);
    invalidate(rig, A);
    rig_restart(rig);
    g_assert_null(load(rig, A));
    store(rig, A, "in memory");
    g_assert_cmpstr(load(rig, A), ==, "in memory");
    limit_files_to(RLIM_INFINITY);
    assert_works(rig);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/damage/flipped-bit-costs-one-copy", test_flipped_bit_costs_one_copy);
    g_test_add_func("/damage/record-under-another-url-is-refused",
                    test_record_under_another_url_is_refused);
    g_test_add_func("/damage/flipped-version-is-damage-not-a-newer-format",
                    test_flipped_version_is_damage_not_a_newer_format);
    g_test_add_func("/damage/random-damage-costs-only-copies",
                    test_random_damage_costs_only_copies);
    g_test_add_func("/damage/deleted-file-is-made-again", test_deleted_file_is_made_again);
    g_test_add_func("/damage/damaged-secret-is-replaced", test_damaged_secret_is_replaced);
    g_test_add_func("/damage/damaged-body-file-is-never-served",
                    test_damaged_body_file_is_never_served);
    g_test_add_func("/damage/body-without-a-row-is-deleted", test_body_without_a_row_is_deleted);
    g_test_add_func("/damage/full-disk-keeps-old-copies-and-new-ones-in-memory",
                    test_full_disk_keeps_old_copies_and_new_ones_in_memory);
    g_test_add_func("/damage/outdated-copy-goes-even-on-a-full-disk",
                    test_outdated_copy_goes_even_on_a_full_disk);
    return g_test_run();
}
