#include "../http/messages.h"
#include "base/bytes.h"
#include "base/error.h"
#include "store/polls.h"
#include "store/spill.h"

#include <glib/gstdio.h>

#define SECRET "hunter2-hunter2"

static const Digest id = {{1, 2, 3}}, other_id = {{4}};

static char *state;

/* Runs a test in a state folder of its own. */
static void in_folder(const void *test)
{
    state = g_dir_make_tmp("weir-XXXXXX", NULL);
    ((GTestFunc)test)();

    g_autofree char *folder = g_build_filename(state, "polls", NULL);
    g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
    for (const char *name; (name = g_dir_read_name(files)) != NULL;) {
        g_autofree char *path = g_build_filename(folder, name, NULL);

        g_unlink(path);
    }
    g_rmdir(folder);
    g_rmdir(state);
    g_free(state);
}

static char *path_of(const char *name)
{
    return g_build_filename(state, "polls", name, NULL);
}

static Polls *open_expecting(unsigned count, GArray **records)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) loaded = NULL;
    Polls *polls = polls_open(state, &loaded, &error);

    g_assert_no_error(error);
    g_assert_cmpuint(loaded->len, ==, count);
    if (records != NULL)
        *records = g_steal_pointer(&loaded);
    return polls;
}

static void save(Polls *polls, uint64_t number, unsigned tries, bool shows_id)
{
    g_auto(Fields) fields = fields_from("Authorization: " SECRET "\nX-Name: \xff");
    g_autoptr(Request) request = request_new("POST", "https://a.test/x?k=" SECRET, &fields, NULL);
    g_autoptr(Request) job = request_new("GET", "https://a.test/jobs/1", &fields, NULL);
    PollRecord record = {.number = number,
                         .id = id,
                         .shows_id = shows_id,
                         .state = POLL_RETRYING,
                         .tries = tries,
                         .announced = true,
                         .changed = {{5}, {6}, 7},
                         .pause = {8},
                         .method = g_strdup("POST"),
                         .url = g_strdup("https://a.test/x"),
                         .sealed = poll_seal_requests(id, request, job)};

    polls_save(polls, &record);
    poll_record_clear(&record);
}

static GBytes *contents_of(const char *name)
{
    g_autofree char *path = path_of(name);
    char *contents;
    size_t size;

    g_assert_true(g_file_get_contents(path, &contents, &size, NULL));
    return g_bytes_new_take(contents, size);
}

static bool file_holds(const char *name, const void *bytes, size_t size)
{
    g_autoptr(GBytes) contents = contents_of(name);
    Text text = text_in(contents);

    return memmem(text.data, text.size, bytes, size) != NULL;
}

static void overwrite(const char *name, Text contents)
{
    g_autofree char *path = path_of(name);

    g_assert_true(g_file_set_contents_full(path, contents.data, (gssize)contents.size,
                                           G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

static void test_records_come_back_in_order(void)
{
    g_autoptr(GArray) records = NULL;
    g_autoptr(Request) request = NULL;
    g_autoptr(Request) job = NULL;
    Polls *polls = open_expecting(0, NULL);
    Digest finder = digest_of(polls_secret(polls), "x", 1);

    save(polls, 10, 1, true);
    save(polls, 9, 1, true);
    save(polls, 9, 2, true);
    save(polls, 11, 1, true);
    polls_remove(polls, 11);
    polls_free(polls);
    polls = open_expecting(2, &records);

    const PollRecord *record = &g_array_index(records, PollRecord, 0);
    g_assert_true(digest_equal(finder, digest_of(polls_secret(polls), "x", 1)));
    g_assert_cmpuint(record->number, ==, 9);
    g_assert_cmpuint(record->tries, ==, 2);
    g_assert_cmpint(record->state, ==, POLL_RETRYING);
    g_assert_true(record->announced && !record->asking && record->shows_id);
    g_assert_cmpint(record->changed.boot + record->pause.us, ==, 15);
    g_assert_null(record->error);
    g_assert_false(poll_unseal_requests(other_id, record->sealed, &request, &job));
    g_assert_true(poll_unseal_requests(record->id, record->sealed, &request, &job));
    assert_text(request->url.query, "k=" SECRET);
    assert_fields(&job->fields, "Authorization: " SECRET "\nX-Name: \xff");
    polls_free(polls);
}

static void test_nothing_secret_is_in_the_clear(void)
{
    Polls *polls = open_expecting(0, NULL);
    g_autoptr(Spool) body = spool_of(SECRET, strlen(SECRET));

    save(polls, 1, 1, true);
    g_assert_true(file_holds("1.poll", &id, sizeof id));
    save(polls, 1, 1, false);
    polls_put_body(polls, 1, id, body);
    g_assert_false(file_holds("1.poll", &id, sizeof id));
    g_assert_false(file_holds("1.poll", SECRET, strlen(SECRET)));
    g_assert_false(file_holds("1.body", SECRET, strlen(SECRET)));
    polls_free(polls);
}

static bool result_survives(size_t size)
{
    g_autofree char *bytes = g_strnfill(size, 'x');
    g_autoptr(Spool) body = spool_of(bytes, size);
    g_autoptr(Entry) entry = entry_new((Copy){.status = 201, .fields = fields_from("A: b")}, body);
    Polls *polls = open_expecting(0, NULL);

    save(polls, 1, 1, false);
    polls_put_result(polls, 1, id, entry);
    polls_free(polls);
    polls = open_expecting(1, NULL);

    g_autoptr(Entry) loaded = polls_get_result(polls, 1, id);
    g_assert_null(polls_get_result(polls, 1, other_id));
    if (loaded != NULL) {
        g_assert_cmpint(loaded->copy.status, ==, 201);
        assert_fields(&loaded->copy.fields, "A: b");
        g_assert_true(digest_equal(spool_digest(loaded->body), spool_digest(body)));
    }
    polls_remove(polls, 1);
    polls_free(polls);
    return loaded != NULL;
}

static void test_results_survive_up_to_the_limit(void)
{
    spill_set_folder(state);
    g_assert_true(result_survives(0));
    g_assert_true(result_survives(100));
    g_assert_true(result_survives(POLLS_PARCEL_LIMIT));
    g_assert_false(result_survives(POLLS_PARCEL_LIMIT + 1));
}

static void test_body_is_a_mark(void)
{
    Polls *polls = open_expecting(0, NULL);

    polls_put_body(polls, 1, id, NULL);
    polls_put_body(polls, 2, id, NULL);

    g_autoptr(Spool) empty = polls_get_body(polls, 1, id);
    g_assert_cmpint(spool_size(empty), ==, 0);
    polls_drop_body(polls, 1);
    g_assert_null(polls_get_body(polls, 1, id));
    polls_free(polls);

    polls = open_expecting(0, NULL); /* the second has no record */
    g_assert_null(polls_get_body(polls, 2, id));
    polls_free(polls);
}

static void test_damage_costs_one_poll(void)
{
    Polls *polls = open_expecting(0, NULL);

    save(polls, 1, 1, true);
    save(polls, 2, 1, true);
    polls_free(polls);

    g_autoptr(GBytes) sound = contents_of("2.poll");
    Text whole = text_in(sound);
    for (size_t at = 0; at < whole.size; at += 7) {
        g_autofree char *flipped = g_memdup2(whole.data, whole.size);

        flipped[at] ^= 2;
        overwrite("2.poll", (Text){flipped, whole.size});
        polls_free(open_expecting(1, NULL));
        overwrite("2.poll", (Text){whole.data, at});
        polls_free(open_expecting(1, NULL));
    }
}

static void test_newer_format_is_refused_and_kept(void)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) records = NULL;
    g_autofree char *path = path_of("1.poll");
    const uint32_t newer[16] = {2, ~2U};
    Polls *polls = open_expecting(0, NULL);

    save(polls, 1, 1, true);
    polls_free(polls);
    overwrite("1.poll", (Text){(const char *)newer, sizeof newer});
    g_assert_null(polls_open(state, &records, &error));
    g_assert_error(error, WEIR_ERROR, ERROR_TOO_NEW);
    g_assert_true(g_file_test(path, G_FILE_TEST_EXISTS));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/polls/records-come-back-in-order", test_records_come_back_in_order,
                         in_folder);
    g_test_add_data_func("/polls/nothing-secret-is-in-the-clear",
                         test_nothing_secret_is_in_the_clear, in_folder);
    g_test_add_data_func("/polls/results-survive-up-to-the-limit",
                         test_results_survive_up_to_the_limit, in_folder);
    g_test_add_data_func("/polls/body-is-a-mark", test_body_is_a_mark, in_folder);
    g_test_add_data_func("/polls/damage-costs-one-poll", test_damage_costs_one_poll, in_folder);
    g_test_add_data_func("/polls/newer-format-is-refused-and-kept",
                         test_newer_format_is_refused_and_kept, in_folder);
    return g_test_run();
}
