/* A book and a witness in memory, which can fill up, fail, and see their process die at any step.
 */
#include "sim.h"

#include "base/error.h"

/* So few that an instance which has been away finds a gap. */
enum { PAGES_KEPT = 200 };

typedef struct {
    Book book;
    Machine *machine;
    bool is_open;
    unsigned connection;
} MemoryBook;

typedef struct {
    Witness witness;
    Machine *machine;
} MemoryWitness;

static Row row_copy(const Row *row)
{
    g_bytes_ref(row->body);
    return *row;
}

void shelf_init(Shelf *shelf)
{
    shelf->pages = rows_new();
    shelf->summaries = rows_new();
}

void shelf_clear(Shelf *shelf)
{
    g_array_unref(shelf->pages);
    g_array_unref(shelf->summaries);
}

static void drop_after(GArray *rows, int64_t number)
{
    while (rows->len > 0 && g_array_index(rows, Row, rows->len - 1).number > number)
        g_array_remove_index(rows, rows->len - 1);
}

void shelf_roll_back(Shelf *shelf, int64_t number)
{
    drop_after(shelf->pages, number);
    drop_after(shelf->summaries, number - 1);
    shelf->head = number;
    shelf->connection++;
}

/* False once the process is dead, so that nothing more takes effect. */
static bool step(Machine *machine, GError **error)
{
    if (machine->fuse > 0 && --machine->fuse == 0)
        machine->dying = true;
    return !machine->dying || error_set(error, ERROR_SYSTEM, "the process is dead");
}

static Shelf *shelf_of(Book *book)
{
    return &((MemoryBook *)book)->machine->world->shelf;
}

static bool is_open(Book *book)
{
    const MemoryBook *self = (MemoryBook *)book;

    return self->is_open && self->connection == shelf_of(book)->connection;
}

static bool reach(Book *book, GError **error)
{
    Machine *machine = ((MemoryBook *)book)->machine;

    if (machine->world->now < shelf_of(book)->unreadable_until ||
        machine->world->now < machine->cut_off_until)
        return error_set(error, ERROR_UNREACHABLE, "the book is out of reach");
    return step(machine, error);
}

static bool open_book(Book *book, uint8_t secret[DIGEST_SECRET_SIZE], GError **error)
{
    MemoryBook *self = (MemoryBook *)book;
    Shelf *shelf = shelf_of(book);

    if (!reach(book, error))
        return false;
    if (!shelf->exists)
        memcpy(shelf->secret, secret, DIGEST_SECRET_SIZE);
    memcpy(secret, shelf->secret, DIGEST_SECRET_SIZE);
    shelf->exists = self->is_open = true;
    self->connection = shelf->connection;
    return true;
}

static void close_book(Book *book)
{
    ((MemoryBook *)book)->is_open = false;
}

static void free_book(Book *book)
{
    g_free(book);
}

static bool read_summary(Book *book, Row *summary, GError **error)
{
    const GArray *summaries = shelf_of(book)->summaries;

    if (!reach(book, error))
        return false;
    if (summaries->len > 0)
        *summary = row_copy(&g_array_index(summaries, Row, summaries->len - 1));
    return true;
}

static bool read_pages(Book *book, int64_t after, int64_t before, int64_t limit, GArray *rows,
                       GError **error)
{
    const GArray *pages = shelf_of(book)->pages;

    if (!reach(book, error))
        return false;
    for (guint i = pages->len;
         i-- > 0 && limit > 0 && g_array_index(pages, Row, i).number > after;) {
        if (g_array_index(pages, Row, i).number < before) {
            Row row = row_copy(&g_array_index(pages, Row, i));

            g_array_append_val(rows, row);
            limit--;
        }
    }
    return true;
}

static void add_summary(World *world, const Row *summary)
{
    Shelf *shelf = &world->shelf;
    GArray *summaries = shelf->summaries;
    Row copy = row_copy(summary);
    guint old = 0;

    if (summaries->len > 0 &&
        g_array_index(summaries, Row, summaries->len - 1).number > copy.number &&
        g_array_index(summaries, Row, summaries->len - 1).number < shelf->head) {
        row_clear(&copy);
        return;
    }
    g_array_append_val(summaries, copy);
    while (old < shelf->pages->len &&
           g_array_index(shelf->pages, Row, old).number < summary->number - PAGES_KEPT)
        old++;
    g_array_remove_range(shelf->pages, 0, old);
    punctuality_written(world, summary->body, true);
}

static void notify_others(const Machine *writer)
{
    World *world = writer->world;

    for (int i = 0; i < world->machine_count; i++) {
        Machine *machine = &world->machines[i];

        if (machine != writer && machine->gates && machine->news_at == NEVER)
            machine->news_at =
                MAX(machine->asleep_until, world->now + spread(world, 20, world->latency));
    }
}

/* A commit that reports a failure may have taken effect. */
static bool append(Book *book, Row *rows, guint count, const Row *summary, GError **error)
{
    Machine *machine = ((MemoryBook *)book)->machine;
    World *world = machine->world;
    Shelf *shelf = &world->shelf;
    bool failing = world->now < shelf->full_until;

    if (!reach(book, error))
        return false;
    if (failing && !one_in(world, 5))
        return error_set(error, ERROR_NO_SPACE, "the disk is full");
    for (guint i = 0; i < count; i++) {
        shelf->head = rows[i].number = book->shared ? shelf->head + 1 : rows[i].number;

        Row copy = row_copy(&rows[i]);
        g_array_append_val(shelf->pages, copy);
        punctuality_written(world, copy.body, false);
    }
    notify_others(machine);
    /* Only a database takes the summary in a commit of its own. */
    if (summary && (!book->shared || step(machine, NULL)))
        add_summary(world, summary);
    machine->last_appended = shelf->head;
    return failing ? error_set(error, ERROR_SYSTEM, "the commit failed") : step(machine, error);
}

static bool set_aside(Book *book, GError **error)
{
    if (!reach(book, error))
        return false;
    shelf_roll_back(shelf_of(book), 0);
    shelf_of(book)->exists = false;
    return step(((MemoryBook *)book)->machine, error);
}

static bool load(Witness *witness, uint8_t bytes[WITNESS_SIZE], bool *present,
                 GError **error G_GNUC_UNUSED)
{
    const Machine *machine = ((MemoryWitness *)witness)->machine;

    *present = machine->has_witness;
    if (*present)
        memcpy(bytes, machine->witness, WITNESS_SIZE);
    return true;
}

static bool save(Witness *witness, const uint8_t bytes[WITNESS_SIZE], GError **error)
{
    Machine *machine = ((MemoryWitness *)witness)->machine;
    World *world = machine->world;

    if (world->now < machine->witness_broken_until)
        return error_set(error, ERROR_SYSTEM, "the witness cannot be written");
    if (!step(machine, error))
        return false;
    if (world->flaw != FLAW_SKIP_WITNESS || !machine->has_witness)
        memcpy(machine->witness, bytes, WITNESS_SIZE);
    machine->has_witness = true;
    machine->last_witnessed = machine->last_appended;
    return step(machine, error);
}

static void free_witness(Witness *witness)
{
    g_free(witness);
}

Ledger *storage_open(Machine *machine)
{
    World *world = machine->world;
    MemoryBook *book = g_new0(MemoryBook, 1);
    MemoryWitness *witness = g_new(MemoryWitness, 1);
    LedgerSetup setup = {&book->book, &witness->witness,
                         .instance = (uint64_t)between(world, 1, NEVER), .notice = ignore_notice};

    book->machine = machine;
    book->book = (Book){"the book",   world->machine_count > 1,
                        open_book,    is_open,
                        close_book,   free_book,
                        read_summary, read_pages,
                        append,       .set_aside = set_aside};
    *witness = (MemoryWitness){{load, save, free_witness}, machine};
    for (size_t i = 0; i < sizeof setup.secret; i++)
        setup.secret[i] = (uint8_t)between(world, 0, UINT8_MAX);
    return ledger_new(&setup);
}
