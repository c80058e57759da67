#include "store/witness.h"
#include "base/error.h"
#include "fuzz.h"

#include <zlib.h>

enum { CHECKED_SIZE = WITNESS_SIZE - sizeof(uint32_t) };

static uint8_t file[WITNESS_SIZE];

static bool load(G_GNUC_UNUSED Witness *witness, uint8_t bytes[WITNESS_SIZE], bool *present,
                 G_GNUC_UNUSED GError **error)
{
    memcpy(bytes, file, WITNESS_SIZE);
    *present = true;
    return true;
}

static bool save(G_GNUC_UNUSED Witness *witness, const uint8_t bytes[WITNESS_SIZE],
                 G_GNUC_UNUSED GError **error)
{
    memcpy(file, bytes, WITNESS_SIZE);
    return true;
}

static void assert_written_back(Witness *witness, const Testimony *testimony)
{
    WitnessState state = WITNESS_ABSENT;
    Testimony again = {0};

    g_assert_true(witness_write(witness, testimony, NULL));
    g_assert_true(witness_read(witness, &state, &again, NULL));
    g_assert_cmpint(state, ==, WITNESS_SOUND);
    g_assert_true(again.instance == testimony->instance && again.number == testimony->number &&
                  again.sum == testimony->sum && again.ahead == testimony->ahead &&
                  digest_equal(again.ledger, testimony->ledger));
}

static void check(bool is_intact)
{
    g_autoptr(GError) error = NULL;
    Witness witness = {load, save, NULL};
    WitnessState state = WITNESS_ABSENT;
    Testimony testimony;

    if (!witness_read(&witness, &state, &testimony, &error)) {
        g_assert_true(is_intact);
        g_assert_error(error, WEIR_ERROR, ERROR_TOO_NEW);
        return;
    }
    g_assert_cmpint(state, ==, is_intact ? WITNESS_SOUND : WITNESS_GARBLED);
    if (is_intact)
        assert_written_back(&witness, &testimony);
}

static void fill(Text input)
{
    memset(file, 0, sizeof file);
    memcpy(file, input.data, MIN(input.size, sizeof file));
}

/* Each input is tried as it is, and again with the checksum that gets it past the first test. */
static void fuzz(Text input)
{
    fill(input);
    uint32_t sum = GUINT32_TO_LE((uint32_t)crc32(0, file, CHECKED_SIZE));
    check(memcmp(file + CHECKED_SIZE, &sum, sizeof sum) == 0);

    fill(input);
    memcpy(file + CHECKED_SIZE, &sum, sizeof sum);
    check(true);
}
