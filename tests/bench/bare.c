/*
 * libmicrohttpd with one prebuilt answer: what weir would cost if it did no work of its own. It is
 * also the benchmark's origin, and /count says how many other requests it has answered.
 *
 *     bare PORT BODY_BYTES [CERTIFICATE KEY]
 */
#include <arpa/inet.h>
#include <err.h>
#include <glib.h>
#include <microhttpd.h>
#include <unistd.h>

static enum MHD_Result answer_count(struct MHD_Connection *connection, long count)
{
    g_autofree char *text = g_strdup_printf("%ld", count);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_COPY);
    enum MHD_Result result = MHD_queue_response(connection, MHD_HTTP_OK, response);

    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result answer(void *response, struct MHD_Connection *connection, const char *url,
                              const char *method G_GNUC_UNUSED, const char *version G_GNUC_UNUSED,
                              const char *upload G_GNUC_UNUSED, size_t *size G_GNUC_UNUSED,
                              void **state)
{
    static long count;

    /* An answer in the first call would close the connection. */
    if (!*state) {
        *state = response;
        return MHD_YES;
    }
    if (strcmp(url, "/count") == 0)
        return answer_count(connection, count);
    count++;
    return MHD_queue_response(connection, MHD_HTTP_OK, response);
}

static char *contents(const char *path)
{
    char *text;

    if (!g_file_get_contents(path, &text, NULL, NULL))
        errx(1, "cannot read %s", path);
    return text;
}

int main(int argc, char **argv)
{
    if (argc != 3 && argc != 5)
        errx(2, "usage: bare PORT BODY_BYTES [CERTIFICATE KEY]");

    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(strtol(argv[1], NULL, 10)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    size_t size = strtol(argv[2], NULL, 10);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(size, g_strnfill(size, 'x'), MHD_RESPMEM_PERSISTENT);
    unsigned flags = MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_TURBO;
    struct MHD_OptionItem tls[3] = {{MHD_OPTION_END, 0, NULL}};

    MHD_add_response_header(response, "Content-Type", "application/json");
    MHD_add_response_header(response, "Cache-Control", "max-age=86400");
    if (argc == 5) {
        flags |= MHD_USE_TLS;
        tls[0] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_MEM_CERT, 0, contents(argv[3])};
        tls[1] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_MEM_KEY, 0, contents(argv[4])};
    }
    if (!MHD_start_daemon(flags, 0, NULL, NULL, answer, response, MHD_OPTION_SOCK_ADDR, &address,
                          MHD_OPTION_ARRAY, tls, MHD_OPTION_END))
        errx(1, "cannot listen");
    return pause();
}
