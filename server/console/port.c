#include "server/console/port.h"

#include "base/alloc.h"
#include "base/text.h"

#define MAX_LISTENERS 8

int port_open(struct server *server, uint16_t port, const char **url, struct error *err)
{
    struct strings *urls = &server->urls;
    CLEANUP(string_free) char *ending = xasprintf(":%u", port);
    for (size_t i = 0; i < urls->count; i++) {
        if (text_starts_with(urls->items[i], "http://") &&
            (port == 0 || text_ends_with(urls->items[i], ending))) {
            *url = urls->items[i];
            return 0;
        }
    }
    if (urls->count >= MAX_LISTENERS)
        return error_set(err, ERR_TOO_LARGE,
                         "the server has %d ports, which is the limit; see `writ server info`",
                         MAX_LISTENERS);

    CLEANUP(string_free) char *wanted = xasprintf("127.0.0.1%s", ending);
    CLEANUP(string_free) char *opened = NULL;
    struct listen_address address;
    if (listen_address_parse(wanted, &address, err) < 0)
        return -1;
    int fd = listener_open(&address, "http", &opened, err);
    if (fd < 0)
        return error_set(err, ERR_CONFLICT, "%s; choose another port", err->message);
    if (http_listen(server->http, fd, NULL, err) < 0)
        return -1;
    log_line("listening on %s for the console", opened);
    *url = opened;
    pthread_mutex_lock(&server->urls_mutex);
    strings_adopt(urls, TAKE(opened));
    pthread_mutex_unlock(&server->urls_mutex);
    return 0;
}
