#include "callers.h"

#define API "[api a]\nurl = https://a.test\nheader = X-Key: ours\nquery = k=ours\n"
#define SENT(lines) "Host: a.test\n" lines "Via: 1.1 weir"

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Forward, forward_clear)

static Forward plan(const Caller *caller, const Copy *stored)
{
    return forward_plan(caller->request, caller->lookup.route, stored, "weir");
}

static void test_fields_for_this_hop_stay_here(void)
{
    g_autoptr(Caller) caller = caller_with_body(
        "", "OPTIONS", SOME_URL "?b=%2f&&a",
        "Host: b.test\nWeir-Wait: 1\nProxy-Authorization: x\nConnection: B\nB: 1\nA: 2\n"
        "Expect: 100-continue\nContent-Length: 0\nMax-Forwards: 3\nAccept-Encoding: br",
        "");
    g_auto(Forward) forward = plan(caller, NULL);

    g_assert_cmpstr(forward.target, ==, "/x?b=%2f&&a");
    assert_fields(&forward.fields, SENT("A: 2\nMax-Forwards: 2\nAccept-Encoding: br\n"));
    g_assert_false(forward.is_whole);
}

static void test_additions_replace_the_clients(void)
{
    g_autoptr(Caller) caller =
        caller_with_body(API, "GET", SOME_URL "?%6b=theirs&z&a=", "x-key: theirs", "");
    g_auto(Forward) forward = plan(caller, NULL);

    g_assert_cmpstr(forward.target, ==, "/x?z&a=&k=ours");
    assert_fields(&forward.fields, SENT("X-Key: ours\n"));
}

static void test_plain_http_draws_no_key(void)
{
    g_autoptr(Caller) caller = caller_with_body(API, "GET", "http://a.test/x", "", "");
    g_auto(Forward) forward = plan(caller, NULL);

    g_assert_cmpstr(forward.target, ==, "/x");
    assert_fields(&forward.fields, SENT(""));
}

static void assert_first_fetch(const char *config, const char *method, const char *lines,
                               const char *sent, bool is_whole)
{
    g_autoptr(Caller) caller = caller_with_body(config, method, SOME_URL, lines, "");
    g_auto(Forward) forward = plan(caller, NULL);

    g_assert_cmpstr(forward.method, ==, method);
    assert_fields(&forward.fields, sent);
    g_assert_cmpint(forward.is_whole, ==, is_whole);
}

static void test_scarce_calls_are_not_spent_on_a_304(void)
{
    assert_first_fetch("", "GET", "If-None-Match: *", SENT(""), true);
    assert_first_fetch("interval = 0", "GET", "If-None-Match: *", SENT("If-None-Match: *\n"),
                       false);
    assert_first_fetch("", "GET", "Range: bytes=1-", SENT("Range: bytes=1-\n"), false);
    assert_first_fetch("", "HEAD", "", SENT(""), false);
}

static void test_only_gzip_is_offered(void)
{
    assert_first_fetch("", "GET", "Accept-Encoding: br, gzip", SENT("") "\nAccept-Encoding: gzip",
                       true);
    assert_first_fetch("", "GET", "Accept-Encoding: br", SENT("") "\nAccept-Encoding: identity",
                       true);
    assert_first_fetch("refusal = json /Note", "POST", "Accept-Encoding: br",
                       SENT("") "\nAccept-Encoding: identity", false);
}

static void test_revalidation_takes_over(void)
{
    g_autoptr(Caller) first = caller_new("", "Accept-Encoding: gzip");
    g_auto(Copy) stored =
        answer(first, "ETag: \"1\"\nContent-Encoding: gzip\nLast-Modified: " NOON);
    g_autoptr(Caller) caller =
        caller_with_body("", "HEAD", SOME_URL, "If-None-Match: \"0\"\nRange: bytes=1-", "");
    g_auto(Forward) forward = plan(caller, &stored);

    g_assert_cmpstr(forward.method, ==, "GET");
    assert_fields(&forward.fields, SENT("") "\nIf-None-Match: \"1\"\nIf-Modified-Since: " NOON
                                            "\nAccept-Encoding: gzip");
    g_assert_true(forward.revalidates && forward.is_whole);
}

static void test_posts_and_errors_are_not_revalidated(void)
{
    g_autoptr(Caller) poster = caller_with_body("methods = POST", "POST", SOME_URL, "", "a");
    g_autoptr(Caller) getter = caller_new("", "");
    g_auto(Copy) result = answer(poster, "ETag: \"1\"");
    g_auto(Copy) missing = answer_at(getter, after(0), 404, "ETag: \"1\"", "");
    g_auto(Forward) post = plan(poster, &result);
    g_auto(Forward) get = plan(getter, &missing);

    assert_fields(&post.fields, SENT(""));
    assert_fields(&get.fields, SENT(""));
    g_assert_true(post.is_whole && !post.revalidates && !get.revalidates);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/forward/fields-for-this-hop-stay-here", test_fields_for_this_hop_stay_here);
    g_test_add_func("/forward/additions-replace-the-clients", test_additions_replace_the_clients);
    g_test_add_func("/forward/plain-http-draws-no-key", test_plain_http_draws_no_key);
    g_test_add_func("/forward/scarce-calls-are-not-spent-on-a-304",
                    test_scarce_calls_are_not_spent_on_a_304);
    g_test_add_func("/forward/only-gzip-is-offered", test_only_gzip_is_offered);
    g_test_add_func("/forward/revalidation-takes-over", test_revalidation_takes_over);
    g_test_add_func("/forward/posts-and-errors-are-not-revalidated",
                    test_posts_and_errors_are_not_revalidated);
    return g_test_run();
}
