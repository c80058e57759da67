#include "rig.h"
#include "store/record.h"

#include <zlib.h>

#define KEY "open-sesame"
#define WITH_KEY "X-Api-Key: " KEY
#define A "https://a.test/a"

static GPtrArray *list_of(const char *first, const char *second)
{
    GPtrArray *list = g_ptr_array_new();

    g_ptr_array_add(list, (char *)first);
    g_ptr_array_add(list, (char *)second);
    return list;
}

static void test_only_the_same_credentials_unseal(void)
{
    DigestKey secret = digest_key((uint8_t[DIGEST_SECRET_SIZE]){1});
    g_autoptr(GPtrArray) ours = list_of("ab", "c");
    g_autoptr(GPtrArray) reordered = list_of("c", "ab");
    g_autoptr(GPtrArray) others = list_of("a", "bc");
    SealKey key = seal_key(&secret, ours), same = seal_key(&secret, reordered),
            other = seal_key(&secret, others);
    g_autoptr(GBytes) sealed = seal_bytes(&key, text_of("hello"));
    Text text = text_of_bytes(sealed);
    g_autoptr(GBytes) plain = unseal_bytes(&same, text);

    assert_text(text_of_bytes(plain), "hello");
    g_assert_null(unseal_bytes(&other, text));
    for (size_t size = 0; size < text.size; size++)
        g_assert_null(unseal_bytes(&key, (Text){text.data, size}));
}

static Spool *gzipped(const char *text, size_t padding)
{
    g_autofree char *dots = g_strnfill(padding, '.');
    g_autofree char *input = g_strconcat(dots, text, NULL);
    unsigned char output[32 * KIB];
    z_stream stream = {.next_in = (unsigned char *)input,
                       .avail_in = (unsigned)strlen(input),
                       .next_out = output,
                       .avail_out = sizeof output};

    deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, 31, 8, Z_DEFAULT_STRATEGY);
    g_assert_cmpint(deflate(&stream, Z_FINISH), ==, Z_STREAM_END);
    deflateEnd(&stream);
    return spool_of(output, stream.total_out);
}

/* Takes the body. */
static bool needs_seal(const char *lines, Spool *body)
{
    g_autoptr(GPtrArray) credentials = list_of("unrelated", KEY);
    g_autoptr(Entry) entry = entry_new((Copy){.fields = fields_from(lines)}, body);

    spool_unref(body);
    return seal_is_needed(credentials, entry);
}

static void test_echo_is_found_wherever_it_is(void)
{
    g_assert_false(needs_seal("Content-Encoding: identity", body_of("open-sesam", 99, true)));
    g_assert_false(needs_seal("Content-Encoding: gzip", gzipped("nothing", 100000)));
    g_assert_true(needs_seal("Location: /?k=" KEY, body_of("", 0, true)));
    g_assert_true(needs_seal("Content-Encoding: gzip", gzipped(KEY, 100000)));
    for (size_t past = 0; past <= strlen(KEY); past++)
        g_assert_true(needs_seal("", body_of(KEY, 64 * KIB + past, true)));
}

static void test_what_cannot_be_searched_is_sealed(void)
{
    g_assert_true(needs_seal("Content-Encoding: br", body_of("nothing", 99, true)));
    g_assert_true(needs_seal("Content-Encoding: gzip", body_of("not gzip", 99, true)));
    g_assert_true(needs_seal("Content-Encoding: gzip", gzipped("a bomb", 6 * MIB)));
}

static void test_echo_is_hidden_yet_a_hit_after_restart(void)
{
    static const size_t sizes[] = {20, 100 * KIB, LARGE};

    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        g_autoptr(Rig) rig = rig_new(COSTLY);

        store_sized(rig, A, WITH_KEY, FRESH, "key " KEY, sizes[i]);
        store_sized(rig, A "?token=" KEY, "X: y", FRESH "\nLink: <?token=" KEY ">", "two",
                    sizes[i]);
        g_assert_false(folder_reveals(rig->state, KEY));
        rig_restart(rig);
        g_assert_false(folder_reveals(rig->state, KEY));
        g_assert_null(load_as(rig, A, "X-Api-Key: another"));
        g_assert_cmpstr(load_as(rig, A, WITH_KEY), ==, "key " KEY);
        g_assert_cmpstr(load_as(rig, A "?token=" KEY, "X: y"), ==, "two");
    }
}

static void test_credential_that_the_origin_issued_is_hidden(void)
{
    g_autoptr(Rig) rig = rig_new(COSTLY);

    store_sized(rig, A, "", FRESH "\nLocation: /signed#" KEY, "see " KEY, 20);
    rig_restart(rig);
    g_assert_false(folder_reveals(rig->state, KEY));
    g_assert_cmpstr(load(rig, A), ==, "see " KEY);
}

static void test_rotating_token_costs_no_copy_unless_echoed(void)
{
    g_autoptr(Rig) rig = rig_new(COSTLY "ignore = header Authorization");
    const char *first = WITH_KEY "\nAuthorization: first",
               *second = WITH_KEY "\nAuthorization: second";

    store_sized(rig, A "/clean", first, FRESH, "clean", LARGE);
    store_sized(rig, A "/keyed", first, FRESH, KEY, 20);
    store_sized(rig, A "/token", first, FRESH, "first", 20);
    rig_restart(rig);
    g_assert_cmpstr(load_as(rig, A "/clean", second), ==, "clean");
    g_assert_cmpstr(load_as(rig, A "/keyed", second), ==, KEY);
    g_assert_null(load_as(rig, A "/token", second));
    g_assert_cmpstr(load_as(rig, A "/token", first), ==, "first");
}

static void test_revalidation_by_another_keeps_an_echo_hidden(void)
{
    static const char *const others[] = {"Authorization: another", ""};

    for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
        g_autoptr(Rig) rig = rig_new(COSTLY "ignore = header Authorization");
        g_autoptr(Caller) other = rig_caller(rig, A, others[i], NULL);

        store_sized(rig, A, "Authorization: " KEY, FRESH, KEY, 20);
        g_autoptr(Entry) stored = rig_load(rig, other).entry;
        rig_put(rig, other, FRESH, stored->body, true);
        g_assert_false(folder_reveals(rig->state, KEY));
        g_assert_cmpint(cache_usage(rig->cache).entries, ==, 1);
        g_assert_cmpstr(load_as(rig, A, others[i]), ==, KEY);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/seal/only-the-same-credentials-unseal",
                    test_only_the_same_credentials_unseal);
    g_test_add_func("/seal/echo-is-found-wherever-it-is", test_echo_is_found_wherever_it_is);
    g_test_add_func("/seal/what-cannot-be-searched-is-sealed",
                    test_what_cannot_be_searched_is_sealed);
    g_test_add_func("/seal/echo-is-hidden-yet-a-hit-after-restart",
                    test_echo_is_hidden_yet_a_hit_after_restart);
    g_test_add_func("/seal/credential-that-the-origin-issued-is-hidden",
                    test_credential_that_the_origin_issued_is_hidden);
    g_test_add_func("/seal/rotating-token-costs-no-copy-unless-echoed",
                    test_rotating_token_costs_no_copy_unless_echoed);
    g_test_add_func("/seal/revalidation-by-another-keeps-an-echo-hidden",
                    test_revalidation_by_another_keeps_an_echo_hidden);
    return g_test_run();
}
