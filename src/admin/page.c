#include "admin/page.h"

#include <glib.h>
#include <openssl/sha.h>
#include <stdbool.h>
#include <string.h>

/* Made by page.am. */
extern const unsigned char page_file_html[], page_file_css[], page_file_js[];

char *page_html(void)
{
    GString *html = g_string_new((const char *)page_file_html);

    g_string_replace(html, "@page.css@", (const char *)page_file_css, 1);
    g_string_replace(html, "@page.js@", (const char *)page_file_js, 1);
    return g_string_free(html, false);
}

static char *hash_of(const unsigned char *file)
{
    unsigned char hash[SHA256_DIGEST_LENGTH];

    return g_base64_encode(SHA256(file, strlen((const char *)file), hash), sizeof(hash));
}

char *page_security_policy(void)
{
    g_autofree char *style = hash_of(page_file_css);
    g_autofree char *script = hash_of(page_file_js);

    return g_strdup_printf("default-src 'none'; style-src 'sha256-%s'; script-src 'sha256-%s'; "
                           "img-src data:; connect-src 'self'; base-uri 'none'; "
                           "frame-ancestors 'none'",
                           style, script);
}
