#include "http/connect.h"

static void test_head_ends_at_its_blank_line(void)
{
    g_assert_cmpuint(connect_head_size(text_of("CONNECT a:1 HTTP/1.1\r\n\r\nearly")), ==, 24);
    g_assert_cmpuint(connect_head_size(text_of("CONNECT a:1 HTTP/1.1\n\nearly")), ==, 22);
    g_assert_cmpuint(connect_head_size(text_of("CONNECT a:1 HTTP/1.1\r\nA: b\r\n\r")), ==, 0);
    g_assert_cmpuint(connect_head_size(text_of("")), ==, 0);
}

static void test_target_has_one_spelling(void)
{
    Text head = text_of("CONNECT API.Example.com.:8443 HTTP/1.0\r\nWeir-Token:  t \r\n\r\n");
    g_auto(Fields) fields = {0};
    Origin target;

    g_assert_true(connect_parse(head, &target, &fields, NULL));
    g_assert_cmpstr(target.host, ==, "api.example.com");
    g_assert_cmpuint(target.port, ==, 8443);
    g_assert_cmpstr(fields_get(&fields, FIELD_WEIR_TOKEN), ==, "t");
}

static void test_bad_heads_are_named(void)
{
    static const char *const cases[][2] = {
        {"CONNECT a:1\r\n\r\n", "HOST:PORT"},
        {"CONNECT a:1 HTTP/2\r\n\r\n", "HOST:PORT"},
        {"CONNECT a:1 HTTP/1.1\r\nA\r\n\r\n", "colon"},
        {"CONNECT a:1 HTTP/1.1\r\nA : b\r\n\r\n", "name"},
        {"CONNECT a:1 HTTP/1.1\r\nA: b\rc\r\n\r\n", "carriage return"},
        {"CONNECT a:1 HTTP/1.1\r\nHost: a\r\nHost: b\r\n\r\n", "repeated"},
        {"CONNECT a:1 HTTP/1.1\r\nContent-Length: 1\r\n\r\n", "body"},
        {"CONNECT a:1 HTTP/1.1\r\nContent-Length: x\r\n\r\n", "number"},
        {"CONNECT a:1 HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n", "body"},
        {"CONNECT a:1 HTTP/1.1\r\nTransfer-Encoding: gzip\r\n\r\n", "chunked"},
        {"CONNECT a:1 HTTP/1.1\r\nTransfer-Encoding: chunked\r\nContent-Length: 0\r\n\r\n", "both"},
        {"", "empty"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_auto(Fields) fields = {0};
        Origin target;
        g_assert_false(connect_parse(text_of(cases[i][0]), &target, &fields, &error));
        g_assert_nonnull(strstr(error->message, cases[i][1]));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/connect/end", test_head_ends_at_its_blank_line);
    g_test_add_func("/connect/target", test_target_has_one_spelling);
    g_test_add_func("/connect/bad", test_bad_heads_are_named);
    return g_test_run();
}
