#include "server/console/pages.h"

#include <string.h>

#include "base/text.h"

#define PREFIX "/console/"

#define EMBED(name, bytes) {name, {bytes, sizeof(bytes) - 1}},

static const struct console_page {
    const char *name;
    struct span contents;
} pages[] = {
#include "console_files.inc"
};

static const struct {
    const char *ending;
    const char *name;
} media_types[] = {
    {".html", "text/html; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
    {".svg", "image/svg+xml"},
};

/* No string can become markup or code, nothing loads from elsewhere, and no page can frame ours. */
static const char *const headers[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'; trusted-types 'none'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cross-Origin-Opener-Policy", "same-origin"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
};

static const struct console_page *page_named(const char *name)
{
    for (size_t i = 0; i < COUNT(pages); i++)
        if (strcmp(pages[i].name, name[0] ? name : "index.html") == 0)
            return &pages[i];
    return NULL;
}

static void send_page(struct exchange *exchange, const struct console_page *page)
{
    struct http_response response = {.status = 200};
    for (size_t i = 0; i < COUNT(media_types); i++)
        if (text_ends_with(page->name, media_types[i].ending))
            response.content_type = media_types[i].name;
    for (size_t i = 0; i < COUNT(headers); i++)
        http_add_header(exchange, headers[i][0], headers[i][1]);
    buf_add(&response.body, page->contents.data, page->contents.len);
    http_reply(exchange, &response);
}

bool pages_serve(struct exchange *exchange)
{
    const char *method = http_method(exchange);
    const char *path = http_path(exchange);
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return false;
    if (strcmp(path, "/") == 0 || strcmp(path, "/console") == 0) {
        http_add_header(exchange, "Location", "console/");
        http_reply(exchange, &(struct http_response){.status = 302});
        return true;
    }
    const struct console_page *page =
        text_starts_with(path, PREFIX) ? page_named(path + strlen(PREFIX)) : NULL;
    if (page)
        send_page(exchange, page);
    return page != NULL;
}
