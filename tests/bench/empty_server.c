/* libmicrohttpd with a handler that does nothing: the most that a server on it can do. */
#include <microhttpd.h>
#include <stdlib.h>
#include <unistd.h>

static enum MHD_Result handle(void *response, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *data,
                              size_t *data_len, void **state)
{
    (void)path, (void)method, (void)version, (void)data;
    if (*state && *data_len == 0)
        return MHD_queue_response(connection, MHD_HTTP_OK, response);
    *state = connection;
    *data_len = 0;
    return MHD_YES;
}

/* It takes the listening socket as standard input. */
int main(void)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(2, "{}", MHD_RESPMEM_PERSISTENT);
    if (!MHD_start_daemon(MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_TURBO, 0, NULL, NULL, handle,
                          response, MHD_OPTION_LISTEN_SOCKET, STDIN_FILENO, MHD_OPTION_END))
        return EXIT_FAILURE;
    return pause();
}
