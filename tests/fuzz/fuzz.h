/*
 * What the fuzz targets share. A target defines fuzz(), and asserts what must hold for any input.
 *
 * Linked with libFuzzer it fuzzes; linked as it is, it replays its corpus. See README.md here.
 */
#pragma once

#include "base/text.h"

#include <stdint.h>

/* The input is followed by a NUL, so its data is also a string. */
static void fuzz(Text input);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *input = g_malloc0(size + 1);

    if (size > 0)
        memcpy(input, data, size);
    fuzz((Text){input, size});
    return 0;
}

/* Weak, so that libFuzzer's takes its place. */
__attribute__((weak)) int main(G_GNUC_UNUSED int argc, char **argv)
{
    g_autofree char *target = g_path_get_basename(argv[0]);
    const char *top = g_getenv("srcdir");
    g_autofree char *corpus = g_build_filename(top ? top : ".", "tests/fuzz/corpus", target, NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(GDir) folder = g_dir_open(corpus, 0, &error);
    unsigned count = 0;

    g_assert_no_error(error);
    for (const char *name; (name = g_dir_read_name(folder)); count++) {
        g_autofree char *path = g_build_filename(corpus, name, NULL);
        g_autofree char *input = NULL;
        gsize size = 0;

        g_printerr("%s\n", path);
        g_file_get_contents(path, &input, &size, &error);
        g_assert_no_error(error);
        fuzz((Text){input, size});
    }
    g_assert_cmpuint(count, >, 0);
    return 0;
}
