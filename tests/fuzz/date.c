#include "http/date.h"
#include "fuzz.h"

static void fuzz(Text input)
{
    const WallTime now = {span_days(20820).us}, year_10000 = {span_days(2932897).us};
    WallTime time, again;

    /* The last leap second of 9999 has no spelling of its own. */
    if (!date_parse(input.data, now, &time) || time.us == year_10000.us)
        return;
    DateText formatted = date_format(time);
    g_assert_true(date_parse(formatted.text, now, &again));
    g_assert_cmpint(again.us, ==, time.us);
}
