#include "store/veil.h"

#include <glib.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

enum { BLOCK = 16 };

Veil veil_new(void)
{
    Veil veil = {.on = true};

    if (RAND_bytes(veil.key, sizeof veil.key) != 1)
        g_error("OpenSSL has no random numbers");
    return veil;
}

void veil_apply(const Veil *veil, int64_t offset, void *data, size_t size)
{
    if (!veil->on)
        return;

    uint64_t counter[] = {0, GUINT64_TO_BE((uint64_t)offset / BLOCK)};
    uint8_t skipped[BLOCK] = {0};
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    int written;

    if (!EVP_EncryptInit_ex(cipher, EVP_aes_256_ctr(), NULL, veil->key, (uint8_t *)counter) ||
        !EVP_EncryptUpdate(cipher, skipped, &written, skipped, (int)(offset % BLOCK)) ||
        !EVP_EncryptUpdate(cipher, data, &written, data, (int)size))
        g_error("OpenSSL has no AES-256-CTR");
    EVP_CIPHER_CTX_free(cipher);
}
