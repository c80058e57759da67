#define ZLIB_CONST
#include "http/gzip.h"

#include "http/syntax.h"

#include <zlib.h>

struct Gunzip {
    z_stream stream;
    uint64_t taken, given;
    bool between_members;
};

static bool names_gzip(Text coding)
{
    return text_is(coding, "gzip") || text_is(coding, "x-gzip");
}

bool gzip_is_used(const Fields *response)
{
    Members codings = fields_members(response, FIELD_CONTENT_ENCODING);
    Text coding;

    return members_next(&codings, &coding) && names_gzip(coding) &&
           !members_next(&codings, &coding);
}

/* Takes the next of Accept-Encoding's members. A weight of zero declines the coding. */
static bool next_offer(Members *offers, Text *coding, bool *declined)
{
    Text member, weight;

    if (!members_next(offers, &member))
        return false;
    syntax_split(member, ';', coding, &weight);
    *coding = syntax_trim(*coding);
    weight = syntax_trim(weight);
    *declined = syntax_has_prefix(weight, "q=0");
    for (size_t i = strlen("q=0"); i < weight.size; i++)
        *declined = *declined && (weight.data[i] == '.' || weight.data[i] == '0');
    return true;
}

/* The RFC lets a request with no Accept-Encoding have any coding, but such clients can't undo it.
 */
bool gzip_is_accepted(const Fields *request)
{
    Members offers = fields_members(request, FIELD_ACCEPT_ENCODING);
    bool declined, by_wildcard = false;
    Text coding;

    while (next_offer(&offers, &coding, &declined)) {
        if (names_gzip(coding))
            return !declined;
        if (text_is(coding, "*"))
            by_wildcard = !declined;
    }
    return by_wildcard;
}

bool gzip_has_rivals(const Fields *request)
{
    Members offers = fields_members(request, FIELD_ACCEPT_ENCODING);
    bool declined;
    Text coding;

    while (next_offer(&offers, &coding, &declined))
        if (!declined && !names_gzip(coding) && !text_is(coding, "identity"))
            return true;
    return false;
}

Gunzip *gunzip_new(void)
{
    enum { GZIP_WRAPPER = 16 };
    Gunzip *gunzip = g_new0(Gunzip, 1);

    if (inflateInit2(&gunzip->stream, MAX_WBITS + GZIP_WRAPPER) != Z_OK)
        g_error("out of memory for zlib");
    return gunzip;
}

void gunzip_free(Gunzip *gunzip)
{
    if (!gunzip)
        return;
    inflateEnd(&gunzip->stream);
    g_free(gunzip);
}

/* One call of zlib, which stops at the end of a member. */
static ssize_t inflate_once(Gunzip *gunzip, Text *input, char *output, size_t capacity)
{
    z_stream *stream = &gunzip->stream;
    uInt offered = (uInt)MIN(input->size, INT_MAX), room = (uInt)MIN(capacity, INT_MAX);

    if (gunzip->between_members) {
        if (offered == 0)
            return 0;
        inflateReset(stream);
    }
    stream->next_in = (const Bytef *)input->data;
    stream->avail_in = offered;
    stream->next_out = (Bytef *)output;
    stream->avail_out = room;
    int result = inflate(stream, Z_NO_FLUSH);

    *input = (Text){(const char *)stream->next_in, input->size - (offered - stream->avail_in)};
    gunzip->taken += offered - stream->avail_in;
    gunzip->given += room - stream->avail_out;
    gunzip->between_members = result == Z_STREAM_END;
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
        return -1;
    return room - stream->avail_out;
}

ssize_t gunzip_decode(Gunzip *gunzip, Text *input, char *output, size_t capacity)
{
    ssize_t size;

    do
        size = inflate_once(gunzip, input, output, capacity);
    while (size == 0 && gunzip->between_members && input->size > 0);

    if (gunzip->given > GUNZIP_FREE_SIZE && gunzip->given > gunzip->taken * GUNZIP_RATIO_LIMIT)
        return -1;
    return size;
}

bool gunzip_is_complete(const Gunzip *gunzip)
{
    return gunzip->between_members;
}
