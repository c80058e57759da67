/* Puts a ledger together from real files and databases. */
#include "store/ledger.h"

#include "base/error.h"

#include <openssl/rand.h>

static Book *new_book(const char *state, const char *database, bool read_only, GError **error)
{
    if (!database)
        return book_new_sqlite(state, read_only);
#ifdef HAVE_POSTGRESQL
    return book_new_postgres(database, error);
#else
    error_set(error, ERROR_INVALID, "`database` needs a weir that was built with libpq");
    return NULL;
#endif
}

Ledger *ledger_new_stored(const char *state, const char *database, bool read_only,
                          void (*notice)(const char *text), GError **error)
{
    g_autofree char *witness = g_build_filename(state, "ledger.witness", NULL);
    LedgerSetup setup = {.read_only = read_only, .notice = notice};

    if (RAND_bytes(setup.secret, sizeof setup.secret) != 1 ||
        RAND_bytes((uint8_t *)&setup.instance, sizeof setup.instance) != 1) {
        error_set(error, ERROR_SYSTEM, "cannot get random bytes for the ledger");
        return NULL;
    }
    setup.book = new_book(state, database, read_only, error);
    if (!setup.book)
        return NULL;
    setup.witness = witness_new_file(witness);
    if (database)
        setup.predecessor = ledger_new_stored(state, NULL, true, notice, NULL);
    return ledger_new(&setup);
}
