/* Temporary folders, and what tests do to the files in them. */
#pragma once

#include <fcntl.h>
#include <glib/gstdio.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <unistd.h>

typedef char Folder;

static inline Folder *folder_new(void)
{
    return g_dir_make_tmp("weir-test-XXXXXX", NULL);
}

/* The paths of all that is in it and below it, each folder after its contents. */
static inline GPtrArray *folder_list(const char *folder)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);

    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        char *path = g_build_filename(folder, name, NULL);
        g_ptr_array_extend_and_steal(paths, folder_list(path));
        g_ptr_array_add(paths, path);
    }
    return paths;
}

static inline void folder_free(Folder *folder)
{
    g_autoptr(GPtrArray) paths = folder_list(folder);

    for (unsigned i = 0; i < paths->len; i++)
        g_remove(paths->pdata[i]);
    g_rmdir(folder);
    g_free(folder);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Folder, folder_free)

static inline int64_t folder_size(const char *folder)
{
    g_autoptr(GPtrArray) paths = folder_list(folder);
    int64_t size = 0;
    GStatBuf status;

    for (unsigned i = 0; i < paths->len; i++)
        size += g_stat(paths->pdata[i], &status) == 0 ? status.st_size : 0;
    return size;
}

/* Where `text` first is in a file, or -1. */
static inline int64_t file_find(const char *path, const char *text)
{
    g_autofree char *contents = NULL;
    size_t size;
    const char *found = g_file_get_contents(path, &contents, &size, NULL)
                            ? memmem(contents, size, text, strlen(text))
                            : NULL;

    return found ? found - contents : -1;
}

static inline bool folder_reveals(const char *folder, const char *text)
{
    g_autoptr(GPtrArray) paths = folder_list(folder);
    bool found = false;

    for (unsigned i = 0; i < paths->len; i++)
        found |= file_find(paths->pdata[i], text) >= 0;
    return found;
}

static inline void file_flip_bit(const char *path, int64_t offset)
{
    int fd = open(path, O_RDWR);
    char byte;

    g_assert_cmpint(pread(fd, &byte, 1, offset), ==, 1);
    byte ^= 4;
    g_assert_cmpint(pwrite(fd, &byte, 1, offset), ==, 1);
    close(fd);
}

/* As good as a full disk: no write may go past this place in any file. */
static inline void limit_files_to(rlim_t size)
{
    struct rlimit limit;

    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = MIN(size, limit.rlim_max);
    g_assert_cmpint(setrlimit(RLIMIT_FSIZE, &limit), ==, 0);
}
