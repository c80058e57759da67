#include "messages.h"

static void test_names_are_known_in_any_case(void)
{
    g_assert_cmpint(field_identify(text_of("ETag")), ==, FIELD_ETAG);
    g_assert_cmpint(field_identify(text_of("cache-CONTROL")), ==, FIELD_CACHE_CONTROL);
    g_assert_cmpint(field_identify(text_of("Cache_Control")), ==, FIELD_OTHER);
    g_assert_cmpint(field_identify(text_of("")), ==, FIELD_OTHER);
}

static void test_borrowed_list_fills_up(void)
{
    Field storage[1];
    Fields fields = fields_borrowing(storage, 1);

    g_assert_true(fields_borrow(&fields, text_of("host"), text_of("a")));
    g_assert_false(fields_borrow(&fields, text_of("Via"), text_of("b")));
    g_assert_cmpstr(fields_get(&fields, FIELD_HOST), ==, "a");
    g_assert_null(fields_get(&fields, FIELD_VIA));
}

static void test_edits_keep_order_and_presence(void)
{
    g_auto(Fields) fields = fields_from("A: 1\nAge: 2\na: 3\nVia: 4");

    fields_set(&fields, "a", fields_find(&fields, "A"));
    fields_remove(&fields, fields.items[0].name.data);
    fields_add_printf(&fields, "B", "%d", 5);
    fields_replace_value(&fields, 0, "6");
    assert_fields(&fields, "Via: 6\na: 1\nB: 5");
    g_assert_false(fields_have(&fields, FIELD_AGE));

    g_auto(Fields) copy = fields_copy(&fields);
    fields_remove_known(&fields, FIELD_BIT(FIELD_VIA));
    assert_fields(&fields, "a: 1\nB: 5");
    assert_fields(&copy, "Via: 6\na: 1\nB: 5");
    g_assert_null(fields_find(&fields, "Via"));
}

static void test_members_span_lines(void)
{
    g_auto(Fields) fields = fields_from("Vary: a, b\nX: c\nVary:\nVary: d");

    g_assert_true(fields_have_member(&fields, FIELD_VARY, "B"));
    g_assert_true(fields_have_member(&fields, FIELD_VARY, "d"));
    g_assert_false(fields_have_member(&fields, FIELD_VARY, "c"));
}

static void test_hop_by_hop(void)
{
    g_auto(Fields) fields = fields_from("A: 1\nConnection: close, a\nB: 2\nconnection: B\nC: 3\n"
                                        "TE: x\nUpgrade: x\nKeep-Alive: x\nTransfer-Encoding: x\n"
                                        "Proxy-Authenticate: x\nProxy-Status: p");

    fields_remove_hop_by_hop(&fields);
    assert_fields(&fields, "C: 3\nProxy-Status: p");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/fields/names-are-known-in-any-case", test_names_are_known_in_any_case);
    g_test_add_func("/fields/borrowed-list-fills-up", test_borrowed_list_fills_up);
    g_test_add_func("/fields/edits-keep-order-and-presence", test_edits_keep_order_and_presence);
    g_test_add_func("/fields/members-span-lines", test_members_span_lines);
    g_test_add_func("/fields/hop-by-hop", test_hop_by_hop);
    return g_test_run();
}
