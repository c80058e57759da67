/* An answer's body as JSON, and the values that pointers (RFC 6901) name in it. */
#pragma once

#include "base/json.h"
#include "base/text.h"

enum { DOCUMENT_MAX_DEPTH = 256 };

/*
 * NULL if the body is no JSON, or nests too deeply. Of a body that `is_cut` short, the values that
 * came whole are kept.
 */
json_t *document_parse(Text body, bool is_cut);

/* The unescaped steps of a pointer, or NULL if it is not one. */
char **document_split_pointer(const char *pointer);

/* Borrowed from the document, or NULL. */
const json_t *document_find(const json_t *document, char *const *steps);

/* False only if document_find() would find nothing; far quicker than parsing. */
bool document_may_have(Text body, char *const *steps);
