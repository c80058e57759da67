#include "policy/gate/name.h"

#include "base/error.h"

/* A mistyped API name is a valid host name, and holding that would leave the API unheld. */
static bool looks_like_host(const char *text)
{
    return strpbrk(text, ".:") || g_ascii_strcasecmp(text, "localhost") == 0;
}

bool gate_name_parse(const Rulebook *rulebook, const char *text, GateName *name, GError **error)
{
    const Api *named = rulebook_api_named(rulebook, text_of(text));
    Url url;

    if (named)
        url = *(const Url *)named->urls->pdata[0];
    else if (!looks_like_host(text))
        return error_set(error, ERROR_INVALID,
                         "no API is named \"%s\"; for a host of that name, write http://%s", text,
                         text);
    else if (strstr(text, "://") ? !url_parse(text, &url, error)
                                 : !url_parse_authority(text_of(text), true, &url.origin, error))
        return false;
    *name = (GateName){rulebook, rulebook_api_of(rulebook, url.origin.host, url.origin.port),
                       url.origin};
    return true;
}

const char *gate_name_text(const GateName *name)
{
    return name->api->name ? name->api->name : name->origin.host;
}

bool gate_name_covers(const GateName *name, const char *host, uint16_t port)
{
    return rulebook_api_of(name->rulebook, host, port) == name->api &&
           (name->api->name || strcmp(host, name->origin.host) == 0);
}
