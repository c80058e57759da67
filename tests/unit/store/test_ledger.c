/* The ledger in real files. tests/sim crashes it between any two steps. */
#include "../policy/rig.h"

#include "store/db.h"

#include <signal.h>
#include <sys/resource.h>

#define A "https://a.test/"
#define CONFIG "interval = 1m\nquota = 10 per 1h\ntimeout = 10s"
#define AFTER_DAMAGE 3613610

static GBytes *read_file(const Rig *rig, const char *name)
{
    g_autofree char *path = g_build_filename(rig->state, name, NULL);
    char *data;
    gsize size;

    return g_file_get_contents(path, &data, &size, NULL) ? g_bytes_new_take(data, size) : NULL;
}

/* Removes it, given NULL. */
static void write_file(const Rig *rig, const char *name, GBytes *bytes)
{
    g_autofree char *path = g_build_filename(rig->state, name, NULL);

    g_remove(path);
    if (bytes)
        g_assert_true(g_file_set_contents_full(path, g_bytes_get_data(bytes, NULL),
                                               (gssize)g_bytes_get_size(bytes), 0, 0600, NULL));
}

static void alter(const Rig *rig, const char *sql)
{
    g_autofree char *path = g_build_filename(rig->state, "ledger.db", NULL);
    g_autoptr(Db) db = db_open(path, DB_WRITE, sql, NULL);

    g_assert_nonnull(db);
}

/* It has a summary, and pages after that. */
static Rig *rig_with_history(void)
{
    Rig *rig = rig_new(CONFIG);

    for (int i = 0; i < 3; i++) {
        rig_skip(rig, i == 1 ? span_days(1) : span_minutes(2));
        rig_send(rig, A);
    }
    return rig;
}

static void assert_damage_is_found(Rig *rig, const char *finding)
{
    rig_start(rig);
    g_test_message("%s", rig_log()->str);
    g_assert_nonnull(strstr(rig_log()->str, finding));
    g_assert_true(rig_explains(rig, A, "ledger was damaged"));

    /* The assumption is durable, binds unknown gates too, and is logged in one line. */
    rig_kill(rig);
    rig_start(rig);
    g_assert_cmpstr(strchr(rig_log()->str, '\n'), ==, "\n");
    assert_turn(rig, "https://new.test/", TURN_HELD, AFTER_DAMAGE);
    rig_skip(rig, span_millis(AFTER_DAMAGE));
    rig_send(rig, A);
}

static void test_altered_rows(void)
{
    static const char *const cases[][2] = {
        {"DELETE FROM pages WHERE number = (SELECT max(number) FROM pages)", "gone back in time"},
        {"DELETE FROM pages WHERE number = (SELECT max(number) - 1 FROM pages)",
         "missing or altered"},
        {"UPDATE pages SET body = substr(body, 2)", "missing or altered"},
        {"UPDATE secret SET bytes = zeroblob(32)", "missing or altered"},
        {"UPDATE summary SET number = number + 1", "altered summary"},
        {"DROP TABLE pages", "no such table"},
        {"PRAGMA user_version = 3", "not in a format"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Rig) rig = rig_with_history();

        rig_stop(rig);
        alter(rig, cases[i][0]);
        assert_damage_is_found(rig, cases[i][1]);

        g_autoptr(GBytes) aside = read_file(rig, "ledger.db.damaged");
        g_assert_nonnull(aside);
    }
}

static void test_replaced_files(void)
{
    static const char *const cases[][3] = {
        {"ledger.db", NULL, "missing or empty"},
        {"ledger.db", "", "missing or empty"},
        {"ledger.db", "This is no database, but it is long enough for one's header",
         "not a database"},
        {"ledger.witness", NULL, "is missing"},
        {"ledger.witness", "", "is garbled"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Rig) rig = rig_with_history();
        g_autoptr(GBytes) bytes =
            cases[i][1] ? g_bytes_new(cases[i][1], strlen(cases[i][1])) : NULL;

        rig_stop(rig);
        write_file(rig, cases[i][0], bytes);
        assert_damage_is_found(rig, cases[i][2]);
    }
}

/* Whatever it hits, the gate is no earlier, and the ledger is in use again. */
static void assert_flip_is_survived(Rig *rig, GBytes *ledger, GBytes *witness, size_t bit)
{
    size_t size = g_bytes_get_size(ledger);
    uint8_t *bytes = g_memdup2(g_bytes_get_data(ledger, NULL), size);
    g_autoptr(GBytes) flipped = g_bytes_new_take(bytes, size);

    bytes[bit / 8] ^= 1U << bit % 8;
    write_file(rig, "ledger.db-wal", NULL);
    write_file(rig, "ledger.db", flipped);
    write_file(rig, "ledger.witness", witness);
    g_string_printf(rig_log(), "bit %zu\n", bit);
    rig_start(rig);
    rig_ask(rig, "https://b.test/");
    rig_wait(rig, span_seconds(3));
    if (gates_trouble(rig->gates) || rig_turn(rig, A).wait.us < 57060000)
        g_test_fail_printf("%s", rig_log()->str);
    rig_kill(rig);
    rig_skip(rig, span_seconds(-3));
}

/* With -m slow, every bit of the file's header and of each byte in use. */
static void test_flipped_bits(void)
{
    /* These make the file read-only, of a newer SQLite's, and of another page size. */
    static const size_t chosen[] = {18 * 8, 19 * 8 + 2, 47 * 8, 16 * 8 + 4};
    g_autoptr(Rig) rig = rig_with_history();

    rig_stop(rig);

    g_autoptr(GBytes) ledger = read_file(rig, "ledger.db");
    g_autoptr(GBytes) witness = read_file(rig, "ledger.witness");
    const uint8_t *bytes = g_bytes_get_data(ledger, NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(chosen); i++)
        assert_flip_is_survived(rig, ledger, witness, chosen[i]);
    for (size_t bit = 0; bit < 8 * g_bytes_get_size(ledger); bit++)
        if ((bit / 8 % 4096 < 120 || bytes[bit / 8]) && (g_test_slow() || bit % 997 == 0))
            assert_flip_is_survived(rig, ledger, witness, bit);
}

static void test_ledger_ahead_of_its_witness_is_sound(void)
{
    g_autoptr(Rig) rig = rig_with_history();
    g_autoptr(GBytes) witness = read_file(rig, "ledger.witness");

    rig_skip(rig, span_minutes(2));
    rig_send(rig, A);
    rig_kill(rig);
    write_file(rig, "ledger.witness", witness);
    rig_start(rig);
    assert_turn(rig, A, TURN_INTERVAL, 60060);
    g_assert_cmpstr(rig_log()->str, ==, "");
}

static void test_release_after_damage_is_for_one_gate(void)
{
    g_autoptr(Rig) rig = rig_with_history();

    rig_stop(rig);
    write_file(rig, "ledger.db", NULL);
    rig_start(rig);
    gates_release(rig->gates, &((Call *)rig->calls->pdata[0])->request->url.origin);
    rig_skip(rig, span_millis(1));
    rig_stop(rig);
    rig_start(rig);
    assert_turn(rig, A, TURN_NOW, 0);
    assert_turn(rig, "https://b.test/", TURN_HELD, AFTER_DAMAGE - 1);
}

static void test_files_removed_while_running_are_written_again(void)
{
    static const char *const names[] = {"ledger.db", "ledger.db-wal", "ledger.witness"};

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(Rig) rig = rig_with_history();

        write_file(rig, names[i], NULL);
        rig_skip(rig, span_minutes(2));
        rig_send(rig, A);
        rig_wait(rig, span_seconds(2));
        rig_kill(rig);
        rig_start(rig);
        assert_turn(rig, A, TURN_INTERVAL, 58060);
    }
}

/* Writing past this size then fails as on a full disk. */
static void limit_files(rlim_t size)
{
    struct rlimit limit;

    g_assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR && getrlimit(RLIMIT_FSIZE, &limit) == 0);
    limit.rlim_cur = MIN(size, limit.rlim_max);
    g_assert_cmpint(setrlimit(RLIMIT_FSIZE, &limit), ==, 0);
}

static void send_with_no_space(Rig *rig)
{
    limit_files(WITNESS_SIZE);
    rig_skip(rig, span_minutes(2));

    Call *call = rig_ask(rig, A "unwritten");
    if (call->gone)
        rig_answer(rig, call, 200, "");
    rig_wait(rig, span_seconds(3));
    limit_files(RLIM_INFINITY);
    g_assert_true(call->gone);
    g_assert_nonnull(gates_trouble(rig->gates));
}

static GPtrArray *read_journal(const Rig *rig, unsigned limit)
{
    g_autoptr(Ledger) ledger = ledger_new_stored(rig->state, NULL, true, rig_notice, NULL);
    g_autoptr(Journal) journal = journal_new(limit, NULL);

    g_assert_true(ledger_read_journal(ledger, journal, NULL));
    return journal_take(journal);
}

static void test_missed_rows_are_written_when_there_is_space(void)
{
    g_autoptr(Rig) rig = rig_with_history();

    send_with_no_space(rig);
    rig_wait(rig, span_seconds(2));
    g_assert_null(gates_trouble(rig->gates));
    rig_kill(rig);
    rig_start(rig);
    assert_turn(rig, A, TURN_INTERVAL, 55060);

    g_autoptr(GPtrArray) lines = read_journal(rig, 1);
    g_assert_cmpstr(((JournalLine *)lines->pdata[0])->text, ==, "GET " A "unwritten");
}

static void test_crash_with_no_space_is_damage(void)
{
    g_autoptr(Rig) rig = rig_with_history();

    send_with_no_space(rig);
    rig_kill(rig);
    g_string_truncate(rig_log(), 0);
    assert_damage_is_found(rig, "could not be written");
}

static void test_nothing_is_sent_without_a_witness(void)
{
    g_autoptr(Rig) rig = rig_new(CONFIG);

    limit_files(0);

    Call *call = rig_ask(rig, A);
    rig_wait(rig, span_seconds(3));
    limit_files(RLIM_INFINITY);
    g_assert_true(!call->gone && call->delays > 0);
    assert_turn(rig, A, TURN_UNRECORDED, 1000);
    g_assert_true(rig_explains(rig, A, "ledger.witness"));
    rig_wait(rig, span_seconds(2));
    g_assert_true(call->gone);
}

static void test_newer_format_is_refused_and_left_alone(void)
{
    g_autoptr(Rig) rig = rig_new(CONFIG);
    g_autofree char *path = g_build_filename(rig->state, "ledger.db", NULL);
    g_autoptr(GError) error = NULL;
    g_auto(Receipt) receipt = {0};

    rig_stop(rig);
    db_delete(path);

    Db *db = db_open(path, DB_WRITE, NULL, NULL);
    g_assert_true(db_require_format(db, 2, "CREATE TABLE future (x)", NULL));
    db_close(db);

    g_autoptr(Ledger) ledger = ledger_new_stored(rig->state, NULL, false, rig_notice, NULL);
    g_assert_false(ledger_exchange(ledger, &(Batch){0}, &receipt, &error));
    g_assert_error(error, WEIR_ERROR, ERROR_TOO_NEW);
    g_assert_null(read_file(rig, "ledger.db.damaged"));
}

static void test_journal_is_redacted_and_pruned(void)
{
    static const char *const outcomes[] = {"answered", "", "lost", "unended"};
    g_autoptr(Rig) rig = rig_new("interval = 1s");

    rig_send(rig, A "old");
    rig_stop(rig);
    rig_skip(rig, span_days(33));
    rig_start(rig);

    Call *call = rig_ask(rig, A "x?api_key=planted");
    rig_wait(rig, span_millis(40));
    rig_answer(rig, call, 429, "Retry-After: 5");
    rig_end(rig, rig_ask(rig, "https://b.test/"), ENDING_LOST);
    rig_ask(rig, "https://c.test/");

    g_autoptr(GPtrArray) lines = read_journal(rig, 100);
    g_assert_cmpuint(lines->len, ==, G_N_ELEMENTS(outcomes));
    for (guint i = 0; i < lines->len; i++)
        g_assert_cmpstr(((JournalLine *)lines->pdata[i])->outcome, ==, outcomes[i]);

    const JournalLine *send = lines->pdata[0], *hold = lines->pdata[1];
    g_assert_true(send->status == 429 && send->span.us == 40000 && hold->span.us == 5000000);
    g_assert_true(g_str_has_prefix(send->text, "GET " A "x?api_key="));
    g_assert_null(strstr(send->text, "planted"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/ledger/altered-rows", test_altered_rows);
    g_test_add_func("/ledger/replaced-files", test_replaced_files);
    g_test_add_func("/ledger/ledger-ahead-of-its-witness-is-sound",
                    test_ledger_ahead_of_its_witness_is_sound);
    g_test_add_func("/ledger/release-after-damage-is-for-one-gate",
                    test_release_after_damage_is_for_one_gate);
    g_test_add_func("/ledger/files-removed-while-running-are-written-again",
                    test_files_removed_while_running_are_written_again);
    g_test_add_func("/ledger/missed-rows-are-written-when-there-is-space",
                    test_missed_rows_are_written_when_there_is_space);
    g_test_add_func("/ledger/crash-with-no-space-is-damage", test_crash_with_no_space_is_damage);
    g_test_add_func("/ledger/nothing-is-sent-without-a-witness",
                    test_nothing_is_sent_without_a_witness);
    g_test_add_func("/ledger/newer-format-is-refused-and-left-alone",
                    test_newer_format_is_refused_and_left_alone);
    g_test_add_func("/ledger/journal-is-redacted-and-pruned", test_journal_is_redacted_and_pruned);
    g_test_add_func("/ledger/flipped-bits", test_flipped_bits);
    return g_test_run();
}
