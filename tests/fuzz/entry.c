/* A stored entry: as a record, which has a checksum, and as the bytes that the checksum guards. */
#include "../unit/policy/callers.h"
#include "fuzz.h"
#include "store/codec.h"
#include "store/record.h"

static void check_codec(Text input)
{
    g_auto(Copy) copy = {0};
    g_auto(Copy) again = {0};

    if (!codec_decode(input, &copy))
        return;
    g_autoptr(GBytes) bytes = codec_encode(&copy);
    g_assert_true(codec_decode(text_of_bytes(bytes), &again));
    g_autoptr(GBytes) same = codec_encode(&again);
    g_assert_true(g_bytes_equal(bytes, same));
}

static Verdict consider(const Caller *caller, const Label *label, Text head)
{
    g_auto(Choice) choice = {.lookup = &caller->lookup};

    return choice_consider(&choice, label, head);
}

/* The input flips bits in a sound record, which must then be refused. */
static void check_damage(const Caller *caller, const Label *label, Text input)
{
    g_autoptr(Spool) body = spool_of("body", strlen("body"));
    g_autoptr(Entry) entry = entry_new(answer(caller, "ETag: \"1\""), body);
    Record record = record_make(&caller->secret, label, entry, NULL);
    Text sound = text_of_bytes(record.head);
    g_autofree char *damaged = g_memdup2(sound.data, sound.size);

    for (size_t i = 0; i < MIN(input.size, sound.size); i++)
        damaged[i] ^= input.data[i];
    g_assert_cmpint(consider(caller, label, (Text){damaged, sound.size}) == RECORD_CHOSEN, ==,
                    memcmp(damaged, sound.data, sound.size) == 0);
    record_clear(&record);
}

static void fuzz(Text input)
{
    static Caller *caller;
    char name[] = SOME_URL;

    if (!caller)
        caller = caller_new("", "");

    Label label = {.id = 1, .url = tag_of(caller->lookup.key.url), .name = name};
    check_codec(input);
    g_assert_cmpint(consider(caller, &label, input), !=, RECORD_CHOSEN);
    check_damage(caller, &label, input);
}
