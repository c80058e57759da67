#include "base/error.h"
#include "http/head.h"
#include "messages.h"

#define OK "HTTP/1.1 200 OK\r\n"

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Head, head_clear)

static bool feed(Head *head, const char *text, GError **error)
{
    while (*text) {
        size_t size = strcspn(text, "\n");

        size += text[size] == '\n';
        if (!head_add_line(head, (Text){text, size}, error))
            return false;
        text += size;
    }
    return true;
}

static void test_untidy_head_is_tidied(void)
{
    g_auto(Head) head = {0};

    g_assert_true(feed(&head,
                       "HTTP/1.1 103 Early\r\nLink: <x>\r\n\r\nHTTP/1.0 404\nA : 1 \r\n\t2\r\n"
                       "Content-Length: 5, 5\r\nB:\r\nContent-Length: 05\r\n",
                       NULL));
    g_assert_false(head.complete);
    g_assert_true(feed(&head, "\r\nTrailer: 1\r\n", NULL));
    g_assert_true(head.complete);
    g_assert_cmpint(head.status, ==, 404);
    g_assert_cmpint(head.length, ==, 5);
    assert_fields(&head.fields, "A: 1 2\nB: \nContent-Length: 5");
}

static void test_chunked_has_no_length(void)
{
    g_auto(Head) head = {0};

    g_assert_true(feed(&head, OK "Transfer-Encoding: Chunked\r\n\r\n", NULL));
    g_assert_cmpint(head.length, ==, -1);
}

static void test_ambiguous_heads(void)
{
    static const char *const cases[][2] = {
        {"SSH-2.0\r\n", "status line"},
        {"HTTP/1.1 2000 OK\r\n", "status line"},
        {"HTTP/1.1 099 OK\r\n", "status line"},
        {"HTTP/1.1 101 Switching\r\n", "protocol"},
        {OK "A: 1", "middle"},
        {OK " folded\r\n", "continuation"},
        {OK "no colon\r\n", "no header"},
        {OK "A B: 1\r\n", "no header"},
        {OK "A: 1\rB: 2\r\n", "line break"},
        {OK "Content-Length: 1\r\nContent-Length: 2\r\n\r\n", "two different"},
        {OK "Content-Length: +1\r\n\r\n", "not a number"},
        {OK "Content-Length: 99999999999999999999\r\n\r\n", "not a number"},
        {OK "Content-Length:\r\n\r\n", "empty"},
        {OK "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", "both"},
        {OK "Transfer-Encoding: gzip, chunked\r\n\r\n", "other than chunked"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_auto(Head) head = {0};

        g_assert_false(feed(&head, cases[i][0], &error));
        g_assert_false(head.complete);
        g_assert_nonnull(strstr(error->message, cases[i][1]));
    }
}

static unsigned repeats_taken(const char *start, const char *repeated)
{
    g_autoptr(GError) error = NULL;
    g_auto(Head) head = {0};
    unsigned count = 0;

    g_assert_true(feed(&head, start, NULL));
    while (feed(&head, repeated, &error))
        count++;
    g_assert_error(error, WEIR_ERROR, ERROR_TOO_LARGE);
    return count;
}

static void test_limits(void)
{
    const char *interim = "HTTP/1.1 100 Continue\r\n\r\n";

    g_assert_cmpuint(repeats_taken(OK, "A: 1\r\n"), ==, HEAD_FIELD_LIMIT);
    g_assert_cmpuint(repeats_taken("", interim), ==, HEAD_SIZE_LIMIT / strlen(interim));
    g_assert_cmpuint(repeats_taken(OK "\n", "\n"), ==, HEAD_SIZE_LIMIT - strlen(OK "\n"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/head/untidy-head-is-tidied", test_untidy_head_is_tidied);
    g_test_add_func("/head/chunked-has-no-length", test_chunked_has_no_length);
    g_test_add_func("/head/ambiguous-heads", test_ambiguous_heads);
    g_test_add_func("/head/limits", test_limits);
    return g_test_run();
}
