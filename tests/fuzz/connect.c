#include "http/connect.h"
#include "fuzz.h"

static void fuzz(Text input)
{
    size_t size = connect_head_size(input);
    g_auto(Fields) fields = {0};
    Origin target, again;

    g_assert_cmpuint(size, <=, input.size);
    if (size == 0 || !connect_parse((Text){input.data, size}, &target, &fields, NULL))
        return;

    g_autofree char *authority = origin_authority(&target);
    g_assert_true(url_parse_authority(text_of(authority), target.https, &again, NULL));
    g_assert_true(origin_equal(&target, &again));
}
