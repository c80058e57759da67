#include "callers.h"
#include "policy/poll.h"

#define WHILE_202 "poll-while = status 202\npoll-every = 3s\npoll-limit = 4\n"
#define TWO_HOSTS                                              \
    WHILE_202 "[api a]\nurl = https://a.test\n"                \
              "url = https://jobs.test\nurl = http://a.test\n" \
              "[api b]\nurl = https://b.test\n"

static void step_clear(PollStep *step)
{
    request_free(step->job);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PollStep, step_clear)

static PollStep step_after(const Caller *caller, unsigned tries, int status, const char *lines,
                           const char *body)
{
    g_auto(Fields) fields = fields_from(lines);
    Evidence evidence = {status, &fields, text_of(body)};
    PollTry try = {caller->request, tries, &evidence, status == 429, after(0).wall};

    return poll_step(caller->config->rulebook, caller->lookup.route, &try);
}

static PollStepKind kind_after(const char *config, int status, const char *body)
{
    g_autoptr(Caller) caller = caller_new(config, "");

    return step_after(caller, 1, status, "", body).kind;
}

static void test_while_alone(void)
{
    g_assert_cmpint(kind_after(WHILE_202, 202, ""), ==, STEP_AGAIN);
    g_assert_cmpint(kind_after(WHILE_202, 200, ""), ==, STEP_DONE);
    g_assert_cmpint(kind_after(WHILE_202, 204, ""), ==, STEP_DONE);
    g_assert_cmpint(kind_after(WHILE_202, 303, ""), ==, STEP_UNEXPECTED);
    g_assert_cmpint(kind_after(WHILE_202, 429, ""), ==, STEP_UNEXPECTED);
    g_assert_cmpint(kind_after(WHILE_202, 500, ""), ==, STEP_UNEXPECTED);
}

static void test_until_comes_first(void)
{
    const char *config = "poll-while = status 200\npoll-until = json /status = \"done\"\n"
                         "poll-until = status 303\n";

    g_assert_cmpint(kind_after(config, 200, "{\"status\": \"done\"}"), ==, STEP_DONE);
    g_assert_cmpint(kind_after(config, 200, "{\"status\": \"running\"}"), ==, STEP_AGAIN);
    g_assert_cmpint(kind_after(config, 303, ""), ==, STEP_DONE);
    g_assert_cmpint(kind_after(config, 204, ""), ==, STEP_UNEXPECTED);
}

static void test_refusal_inside_a_200_is_no_result(void)
{
    g_autoptr(Caller) caller = caller_new(WHILE_202, "");
    Evidence evidence = {200, &(Fields){0}, text_of("slow down")};
    PollTry try = {caller->request, 1, &evidence, true, after(0).wall};

    g_assert_cmpint(poll_step(caller->config->rulebook, caller->lookup.route, &try).kind, ==,
                    STEP_UNEXPECTED);
}

static void test_limit_counts_the_first_request(void)
{
    g_autoptr(Caller) caller = caller_new(WHILE_202, "");

    g_assert_cmpint(step_after(caller, 3, 202, "", "").kind, ==, STEP_AGAIN);
    g_assert_cmpint(step_after(caller, 4, 202, "", "").kind, ==, STEP_EXHAUSTED);
    g_assert_cmpint(step_after(caller, 4, 200, "", "").kind, ==, STEP_DONE);
}

static void test_only_a_longer_retry_after_counts(void)
{
    static const struct {
        const char *lines;
        int64_t seconds;
    } cases[] = {
        {"", 3},
        {"Retry-After: 1", 3},
        {"Retry-After: 90", 90},
        {"Retry-After: -5", 3},
        {"Retry-After: soon", 3},
        {"Date: Mon, 04 Jan 2027 15:00:00 GMT\nRetry-After: Mon, 04 Jan 2027 15:02:00 GMT", 120},
    };
    g_autoptr(Caller) caller = caller_new(WHILE_202, "");

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        g_assert_cmpint(span_floor_seconds(step_after(caller, 1, 202, cases[i].lines, "").pause),
                        ==, cases[i].seconds);
}

static void test_get_stays_at_its_url(void)
{
    g_autoptr(Caller) caller = caller_new(WHILE_202, "");

    g_assert_null(step_after(caller, 1, 202, "Location: /elsewhere", "").job);
}

static void test_post_is_followed_by_gets(void)
{
    g_autoptr(Caller) caller =
        caller_with_body(WHILE_202, "POST", "https://a.test/v1/translate",
                         "Authorization: Bearer abcd\nContent-Type: text/plain\nIf-Match: \"1\"\n"
                         "Content-Length: 5\nIdempotency-Key: 7\nAccept: text/html",
                         "hello");
    g_auto(PollStep) step = step_after(caller, 1, 202, "Location: jobs/1?x=y", "");
    g_autofree char *url = url_format(&step.job->url);

    g_assert_cmpint(step.kind, ==, STEP_AGAIN);
    g_assert_cmpstr(step.job->method, ==, "GET");
    g_assert_cmpstr(url, ==, "https://a.test/v1/jobs/1?x=y");
    g_assert_cmpint(step.job->body_size, ==, 0);
    assert_fields(&step.job->fields, "Authorization: Bearer abcd\nAccept: text/html");
}

static void test_where_a_post_may_lead(void)
{
    static const struct {
        const char *config, *lines;
        PollStepKind kind;
    } cases[] = {
        {WHILE_202, "", STEP_DONE},
        {WHILE_202, "Location: mailto:someone@a.test", STEP_DONE},
        {WHILE_202, "Location: https://A.test:443/1", STEP_AGAIN},
        {WHILE_202, "Location: https://jobs.test/1", STEP_FOREIGN},
        {WHILE_202, "Location: https://a.test:8443/1", STEP_FOREIGN},
        {TWO_HOSTS, "Location: https://jobs.test/1", STEP_AGAIN},
        {TWO_HOSTS, "Location: http://jobs.test/1", STEP_FOREIGN},
        {TWO_HOSTS, "Location: http://a.test/1", STEP_FOREIGN},
        {TWO_HOSTS, "Location: https://b.test/1", STEP_FOREIGN},
        {TWO_HOSTS, "Location: //c.test/1", STEP_FOREIGN},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Caller) caller = caller_with_body(cases[i].config, "POST", SOME_URL, "", "x");
        g_auto(PollStep) step = step_after(caller, 1, 202, cases[i].lines, "");

        g_assert_cmpint(step.kind, ==, cases[i].kind);
        g_assert_cmpint(step.job != NULL, ==, step.kind == STEP_AGAIN);
    }
}

static void test_first_request_asks_for_the_whole(void)
{
    g_autoptr(Caller) caller = caller_with_body(
        WHILE_202, "HEAD", SOME_URL,
        "Range: bytes=0-1\nIf-None-Match: \"1\"\nWeir-Token: t\nProxy-Authorization: p\nA: b", "");
    g_autoptr(Request) first = poll_first_request(caller->request);

    g_assert_cmpstr(first->method, ==, "GET");
    assert_fields(&first->fields, "A: b");
}

static void test_what_counts_as_a_secret(void)
{
    static const struct {
        const char *url, *lines, *job;
        bool secret;
    } cases[] = {
        {SOME_URL, "Accept: text/html", NULL, false},
        {SOME_URL, "Authorization: x", NULL, true},
        {SOME_URL, "X-Api-Key: replaced", NULL, true},
        {SOME_URL "?apikey=abcdef", "", NULL, true},
        {SOME_URL, "", "https://a.test/jobs/550e8400-e29b-41d4-a716-446655440000", false},
        {SOME_URL, "", "https://a.test/jobs/1?sig=abcdef", true},
        {SOME_URL, "", "https://a.test/configured/jobs/1", true},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Caller) caller =
            caller_with_body("[api a]\nurl = https://a.test\nheader = X-Api-Key: configured\n",
                             "GET", cases[i].url, cases[i].lines, "");
        g_autoptr(Request) job = cases[i].job ? request_new("GET", cases[i].job, NULL, NULL) : NULL;

        g_assert_cmpint(poll_has_secret(caller->config->rulebook, caller->request, job), ==,
                        cases[i].secret);
    }
}

static void test_pause_left(void)
{
    Span pause = span_seconds(10);
    Moment stepped = after(4), rebooted = after(4), rebooted_early = after(-100);

    stepped.wall = after(86400).wall;
    rebooted.boot = rebooted_early.boot = 2;
    g_assert_cmpint(poll_pause_left(pause, after(0), stepped).us, ==, span_seconds(6).us);
    g_assert_cmpint(poll_pause_left(pause, after(0), rebooted).us, ==, span_seconds(6).us);
    g_assert_cmpint(poll_pause_left(pause, after(0), rebooted_early).us, ==, pause.us);
    g_assert_cmpint(poll_pause_left(pause, after(0), after(11)).us, ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/poll/while-alone", test_while_alone);
    g_test_add_func("/poll/until-comes-first", test_until_comes_first);
    g_test_add_func("/poll/refusal-inside-a-200-is-no-result",
                    test_refusal_inside_a_200_is_no_result);
    g_test_add_func("/poll/limit-counts-the-first-request", test_limit_counts_the_first_request);
    g_test_add_func("/poll/only-a-longer-retry-after-counts",
                    test_only_a_longer_retry_after_counts);
    g_test_add_func("/poll/get-stays-at-its-url", test_get_stays_at_its_url);
    g_test_add_func("/poll/post-is-followed-by-gets", test_post_is_followed_by_gets);
    g_test_add_func("/poll/where-a-post-may-lead", test_where_a_post_may_lead);
    g_test_add_func("/poll/first-request-asks-for-the-whole",
                    test_first_request_asks_for_the_whole);
    g_test_add_func("/poll/what-counts-as-a-secret", test_what_counts_as_a_secret);
    g_test_add_func("/poll/pause-left", test_pause_left);
    return g_test_run();
}
