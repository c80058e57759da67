#define ZLIB_CONST
#include "http/gzip.h"
#include "messages.h"

#include <zlib.h>

static GString *compressed(Text plain)
{
    GString *packed = g_string_set_size(g_string_new(NULL), plain.size + 64);
    z_stream stream = {.next_in = (const Bytef *)plain.data,
                       .avail_in = plain.size,
                       .next_out = (Bytef *)packed->str,
                       .avail_out = packed->len};

    deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
    g_assert_cmpint(deflate(&stream, Z_FINISH), ==, Z_STREAM_END);
    g_string_truncate(packed, stream.total_out);
    deflateEnd(&stream);
    return packed;
}

static bool holds(bool (*question)(const Fields *), const char *lines)
{
    g_auto(Fields) fields = fields_from(lines);

    return question(&fields);
}

static void test_negotiation(void)
{
    g_assert_true(holds(gzip_is_used, "Content-Encoding: X-GZIP"));
    g_assert_false(holds(gzip_is_used, "Content-Encoding: gzip, br"));
    g_assert_true(holds(gzip_is_accepted, "Accept-Encoding: br, gzip ; q=0.001"));
    g_assert_true(holds(gzip_is_accepted, "Accept-Encoding: *"));
    g_assert_false(holds(gzip_is_accepted, "Accept-Encoding: *, gzip;Q=0.0"));
    g_assert_false(holds(gzip_is_accepted, ""));
    g_assert_true(holds(gzip_has_rivals, "Accept-Encoding: gzip, deflate"));
    g_assert_false(holds(gzip_has_rivals, "Accept-Encoding: gzip, identity, br;q=0"));
}

static void test_members_in_pieces_of_any_size(void)
{
    g_autoptr(GString) packed = compressed(text_of("aaaaaaaaaaaaaaaaaaaab"));
    g_autoptr(GString) empty = compressed(text_of(""));

    g_string_prepend_len(packed, empty->str, (gssize)empty->len);
    g_string_append_len(packed, packed->str, (gssize)packed->len);
    for (size_t step = 1; step <= packed->len; step++) {
        g_autoptr(Gunzip) gunzip = gunzip_new();
        g_autoptr(GString) plain = g_string_new(NULL);
        char output[3];
        ssize_t size;

        for (size_t at = 0; at < packed->len; at += step) {
            Text input = {packed->str + at, MIN(step, packed->len - at)};

            while ((size = gunzip_decode(gunzip, &input, output, sizeof output)) > 0)
                g_string_append_len(plain, output, size);
            g_assert_cmpint(size, ==, 0);
            g_assert_cmpuint(input.size, ==, 0);
        }
        g_assert_cmpstr(plain->str, ==, "aaaaaaaaaaaaaaaaaaaabaaaaaaaaaaaaaaaaaaaab");
        g_assert_true(gunzip_is_complete(gunzip));
    }
}

static void test_cut_or_damaged(void)
{
    g_autoptr(GString) packed = compressed(text_of("hello"));
    g_autoptr(Gunzip) gunzip = gunzip_new();
    Text input = {packed->str, packed->len - 1}, wrong_end = text_of("x");
    char output[16];

    g_assert_cmpint(gunzip_decode(gunzip, &input, output, sizeof output), ==, 5);
    g_assert_false(gunzip_is_complete(gunzip));
    g_assert_cmpint(gunzip_decode(gunzip, &wrong_end, output, sizeof output), ==, -1);
}

static void test_bomb_stops_at_the_limit(void)
{
    enum { PIECE = 1 << 20 };
    g_autofree char *zeros = g_malloc0(PIECE);
    g_autoptr(GString) packed = compressed((Text){zeros, PIECE});
    g_autoptr(Gunzip) gunzip = gunzip_new();
    ssize_t size = 0, total = 0;

    while (size >= 0 && total <= GUNZIP_FREE_SIZE) {
        Text input = {packed->str, packed->len};

        while ((size = gunzip_decode(gunzip, &input, zeros, PIECE)) > 0)
            total += size;
    }
    g_assert_cmpint(total, ==, GUNZIP_FREE_SIZE);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/gzip/negotiation", test_negotiation);
    g_test_add_func("/gzip/members-in-pieces-of-any-size", test_members_in_pieces_of_any_size);
    g_test_add_func("/gzip/cut-or-damaged", test_cut_or_damaged);
    g_test_add_func("/gzip/bomb-stops-at-the-limit", test_bomb_stops_at_the_limit);
    return g_test_run();
}
