/* An origin's response head. What is taken must be safe to write to a client. */
#include "http/head.h"
#include "fuzz.h"
#include "http/links.h"
#include "http/syntax.h"

static char *unchanged(const char *url, G_GNUC_UNUSED void *data)
{
    return g_strdup(url);
}

static void check(Head *head)
{
    Url base;

    g_assert_true(head->status >= 200 && head->status <= 999);
    g_assert_cmpint(head->length >= 0, ==, fields_have(&head->fields, FIELD_CONTENT_LENGTH));
    g_assert_true(url_parse("http://a/b/c?d", &base, NULL));
    fields_remove_hop_by_hop(&head->fields);
    links_rewrite(&head->fields, &base, unchanged, NULL);
    for (unsigned i = 0; i < head->fields.count; i++) {
        const Field *field = &head->fields.items[i];

        g_assert_true(syntax_is_token(field->name));
        g_assert_cmpuint(strcspn(field->value.data, "\r\n"), ==, field->value.size);
    }
}

static void fuzz(Text input)
{
    Head head = {0};
    Text line;

    for (bool taken = true; taken && input.size > 0;) {
        bool ended = syntax_split(input, '\n', &line, &input);

        taken = head_add_line(&head, (Text){line.data, line.size + ended}, NULL);
    }
    if (head.complete)
        check(&head);
    head_clear(&head);
}
