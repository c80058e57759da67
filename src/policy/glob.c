#include "policy/glob.h"

#include "http/syntax.h"

struct Glob {
    char *storage; /* the pieces, with a NUL for each star */
    size_t size;
    unsigned count;
    Text pieces[]; /* what lies around the stars */
};

Text glob_decode(Text text, bool in_query, char *out)
{
    size_t size = 0;

    for (size_t i = 0; i < text.size; i++) {
        const char *at = text.data + i;

        if (at[0] == '%' && text.size - i >= 3 && g_ascii_isxdigit(at[1]) &&
            g_ascii_isxdigit(at[2])) {
            out[size++] = (char)(g_ascii_xdigit_value(at[1]) * 16 + g_ascii_xdigit_value(at[2]));
            i += 2;
        } else {
            out[size++] = in_query && at[0] == '+' ? ' ' : at[0];
        }
    }
    return (Text){out, size};
}

Glob *glob_new(Text pattern, bool in_query)
{
    size_t stars = 0;

    for (size_t i = 0; i < pattern.size; i++)
        stars += pattern.data[i] == '*';

    Glob *glob = g_malloc0(sizeof(Glob) + (stars + 1) * sizeof(Text));
    glob->storage = g_malloc0(pattern.size + 1);
    for (bool more = true; more;) {
        Text piece;

        more = syntax_split(pattern, '*', &piece, &pattern);
        piece = glob_decode(piece, in_query, glob->storage + glob->size);
        glob->pieces[glob->count++] = piece;
        glob->size += piece.size + more;
    }
    return glob;
}

void glob_free(Glob *glob)
{
    g_free(glob->storage);
    g_free(glob);
}

bool glob_matches(const Glob *glob, Text text)
{
    Text first = glob->pieces[0], last = glob->pieces[glob->count - 1];

    if (glob->count == 1)
        return text_equal(first, text);
    if (text.size < first.size + last.size)
        return false;

    const char *at = text.data + first.size, *end = text.data + text.size - last.size;
    if (!text_equal(last, (Text){end, last.size}) ||
        !text_equal(first, (Text){text.data, first.size}))
        return false;
    for (unsigned i = 1; i + 1 < glob->count; i++) {
        Text piece = glob->pieces[i];

        if (!(at = memmem(at, (size_t)(end - at), piece.data, piece.size)))
            return false;
        at += piece.size;
    }
    return true;
}

/* Only a star can match the NULs that stand for the other's stars. */
bool glob_covers(const Glob *glob, const Glob *other)
{
    return glob_matches(glob, (Text){other->storage, other->size});
}

Text glob_prefix(const Glob *glob)
{
    return glob->pieces[0];
}

Text glob_suffix(const Glob *glob)
{
    return glob->pieces[glob->count - 1];
}

bool glob_is_literal(const Glob *glob)
{
    return glob->count == 1;
}
