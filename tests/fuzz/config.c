/* A config file is either refused with a message, or can route a URL. */
#include "../unit/config/configs.h"
#include "fuzz.h"

static void fuzz(Text input)
{
    static const char *const environment[] = {"KEY=abcd", "HOME=/home/test",
                                              "shipped=url = https://b.test\ninterval = 1s", NULL};
    g_autoptr(GError) error = NULL;
    g_autoptr(Config) config = config_try(input.data, environment, NULL, &error);

    if (config)
        g_assert_nonnull(route_of(config, "https://a.test/v1/quote?symbol=A"));
    else
        g_assert_cmpstr(error->message, !=, "");
}
