/* A response's fields, read for Retry-After and for rate limits that have run out. */
#include "policy/gate/rebuke.h"
#include "../unit/http/messages.h"
#include "fuzz.h"

static void assert_believable(Span wait)
{
    g_assert_cmpint(wait.us, >=, 0);
    g_assert_cmpint(wait.us, <=, REBUKE_LONGEST.us);
}

static void fuzz(Text input)
{
    const WallTime now = {span_seconds(1799064000).us};
    g_auto(Fields) fields = fields_from(input.data);

    assert_believable(rebuke_retry_after(&fields, now));
    assert_believable(rebuke_exhausted(&fields, now));
}
