#include "base/error.h"
#include "net/authority.h"
#include "net/certificate.h"

#include <glib/gstdio.h>
#include <openssl/x509v3.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509_STORE, X509_STORE_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509_STORE_CTX, X509_STORE_CTX_free)

static char *state; /* a new folder for each test */

static char *path_of(const char *name)
{
    return g_build_filename(state, name, NULL);
}

static WallTime day(int number)
{
    return (WallTime){span_days(20000 + number).us};
}

/* As a strict client would judge it, trusting only `root_pem`. */
static bool is_accepted(const Leaf *leaf, const char *root_pem, const char *host, WallTime now)
{
    const uint8_t *der = leaf->certificate.cert.data;
    g_autoptr(X509) certificate = d2i_X509(NULL, &der, leaf->certificate.cert.size);
    g_autoptr(X509) root = certificate_from_pem(root_pem);
    g_autoptr(X509_STORE) store = X509_STORE_new();
    g_autoptr(X509_STORE_CTX) context = X509_STORE_CTX_new();

    X509_STORE_add_cert(store, root);
    X509_STORE_CTX_init(context, store, certificate, NULL);
    X509_STORE_CTX_set_purpose(context, X509_PURPOSE_SSL_SERVER);
    X509_STORE_CTX_set_flags(context, X509_V_FLAG_X509_STRICT);
    X509_STORE_CTX_set_time(context, 0, now.us / G_USEC_PER_SEC);
    if (g_hostname_is_ip_address(host))
        X509_VERIFY_PARAM_set1_ip_asc(X509_STORE_CTX_get0_param(context), host);
    else
        X509_VERIFY_PARAM_set1_host(X509_STORE_CTX_get0_param(context), host, 0);
    return X509_verify_cert(context) == 1;
}

static void test_leaves_name_their_host_and_no_other(void)
{
    g_autoptr(Authority) authority = authority_new(state);
    g_autofree char *root = authority_pem(authority, day(0), NULL);
    g_autofree char *label = g_strnfill(63, 'a');
    g_autofree char *long_name = g_strjoin(".", label, label, label, "example", NULL);
    const char *const hosts[] = {"api.example.com", "192.0.2.1", "2001:db8::1", long_name};

    for (size_t i = 0; i < G_N_ELEMENTS(hosts); i++) {
        g_autoptr(Leaf) leaf = authority_leaf(authority, hosts[i], day(0), NULL);

        g_assert_true(is_accepted(leaf, root, hosts[i], day(0)));
        g_assert_true(is_accepted(leaf, root, hosts[i], day(-1)));
        g_assert_false(is_accepted(leaf, root, "other.example", day(0)));
    }

    g_autoptr(Leaf) odd = authority_leaf(authority, "a.example,DNS:other.example", day(0), NULL);
    g_assert_false(is_accepted(odd, root, "other.example", day(0)));
}

static void test_a_leaf_is_renewed_well_before_it_expires(void)
{
    g_autoptr(Authority) authority = authority_new(state);
    g_autofree char *root = authority_pem(authority, day(0), NULL);

    for (int today = 0; today < 400; today += 7) {
        g_autoptr(Leaf) leaf = authority_leaf(authority, "a.example", day(today), NULL);

        g_assert_true(is_accepted(leaf, root, "a.example", day(today + 14)));
    }

    g_autoptr(Leaf) after_step_back = authority_leaf(authority, "a.example", day(1), NULL);
    g_assert_true(is_accepted(after_step_back, root, "a.example", day(1)));
}

static void test_a_renewed_root_suits_clients_of_the_old_one(void)
{
    g_autoptr(Authority) authority = authority_new(state);
    g_autofree char *old = authority_pem(authority, day(0), NULL);
    g_autoptr(Leaf) leaf = authority_leaf(authority, "a.example", day(3600), NULL);
    g_autofree char *path = path_of("ca.pem");
    g_autofree char *renewed = NULL;

    g_assert_true(g_file_get_contents(path, &renewed, NULL, NULL));
    g_assert_true(is_accepted(leaf, old, "a.example", day(3600)));
    g_assert_false(is_accepted(leaf, old, "a.example", day(3660)));
    g_assert_true(is_accepted(leaf, renewed, "a.example", day(3660)));
}

static void test_the_root_is_kept_and_can_be_rebuilt(void)
{
    g_autoptr(Authority) first = authority_new(state);
    g_autoptr(Authority) second = authority_new(state);
    g_autoptr(Authority) third = authority_new(state);
    g_autofree char *made = authority_pem(first, day(0), NULL);
    g_autofree char *read = authority_pem(second, day(1), NULL);
    g_autofree char *path = path_of("ca.pem");

    g_assert_cmpstr(made, ==, read);
    g_assert_true(g_file_set_contents(path, "rubbish", -1, NULL));

    g_autoptr(Leaf) leaf = authority_leaf(third, "a.example", day(2), NULL);
    g_assert_true(is_accepted(leaf, made, "a.example", day(2)));
}

static void test_a_damaged_key_is_reported_and_left_alone(void)
{
    g_autoptr(Authority) authority = authority_new(state);
    g_autofree char *path = path_of("ca.key");
    g_autofree char *contents = NULL;
    g_autoptr(GError) error = NULL;

    g_assert_true(g_file_set_contents(path, "rubbish", -1, NULL));
    g_assert_null(authority_leaf(authority, "a.example", day(0), &error));
    g_assert_error(error, WEIR_ERROR, ERROR_DAMAGED);
    g_assert_true(g_file_get_contents(path, &contents, NULL, NULL));
    g_assert_cmpstr(contents, ==, "rubbish");
}

static void test_the_least_recently_used_leaf_is_dropped(void)
{
    g_autoptr(Authority) authority = authority_new(state);
    g_autoptr(Leaf) busy = authority_leaf(authority, "busy.example", day(0), NULL);
    g_autoptr(Leaf) idle = authority_leaf(authority, "idle.example", day(0), NULL);

    for (int i = 2; i <= AUTHORITY_MAX_LEAVES; i++) {
        g_autofree char *host = g_strdup_printf("%d.example", i);
        g_autoptr(Leaf) again = authority_leaf(authority, "busy.example", day(0), NULL);

        g_assert_true(again == busy);
        leaf_unref(authority_leaf(authority, host, day(0), NULL));
    }

    g_autoptr(Leaf) minted_anew = authority_leaf(authority, "idle.example", day(0), NULL);
    g_assert_true(minted_anew != idle);
}

static void run_in_new_folder(const void *test)
{
    state = g_dir_make_tmp("weir-XXXXXX", NULL);

    g_autofree char *key = path_of("ca.key");
    g_autofree char *root = path_of("ca.pem");
    ((GTestFunc)test)();
    g_remove(key);
    g_remove(root);
    g_assert_cmpint(g_rmdir(state), ==, 0); /* so no draft was left behind */
    g_clear_pointer(&state, g_free);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/authority/hosts", test_leaves_name_their_host_and_no_other,
                         run_in_new_folder);
    g_test_add_data_func("/authority/leaf-renewal", test_a_leaf_is_renewed_well_before_it_expires,
                         run_in_new_folder);
    g_test_add_data_func("/authority/root-renewal",
                         test_a_renewed_root_suits_clients_of_the_old_one, run_in_new_folder);
    g_test_add_data_func("/authority/root-kept", test_the_root_is_kept_and_can_be_rebuilt,
                         run_in_new_folder);
    g_test_add_data_func("/authority/damaged-key", test_a_damaged_key_is_reported_and_left_alone,
                         run_in_new_folder);
    g_test_add_data_func("/authority/bound", test_the_least_recently_used_leaf_is_dropped,
                         run_in_new_folder);
    return g_test_run();
}
