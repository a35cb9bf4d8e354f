/* Finding paths and hosts in the text of a call. */
#include "agents/hook/needs.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/pattern/host.h"

#define BLANKS " \t\r\n"

int needs_add(struct needs *needs, enum need_kind kind, struct span resource, struct error *err)
{
    if (needs->count == NEEDS_MAX)
        return error_set(err, ERR_TOO_LARGE, "the call names more than %d things; split it",
                         NEEDS_MAX);
    *APPEND(needs->items, needs->count) = (struct need){kind, span_dup(resource)};
    return 0;
}

void needs_done(struct needs *needs)
{
    for (size_t i = 0; i < needs->count; i++)
        free(needs->items[i].resource);
    free(needs->items);
}

/* The length of a first character that Rust or JavaScript would trim, or 0. */
static size_t space_len(struct span text)
{
    static const uint32_t spaces[] = {0x85,   0xa0,   0x1680, 0x2028, 0x2029,
                                      0x202f, 0x205f, 0x3000, 0xfeff};
    uint32_t point = 0;
    size_t len = utf8_decode(text, &point);
    bool is_space = point <= ' ' || (point >= 0x2000 && point <= 0x200a);
    for (size_t i = 0; i < COUNT(spaces); i++)
        is_space |= point == spaces[i];
    return is_space ? len : 0;
}

static struct span after(struct span text, size_t len)
{
    return (struct span){text.data + len, text.len - len};
}

static bool ends_in_space(struct span text)
{
    size_t last = text.len - 1;
    while (last > 0 && (text.data[last] & 0xc0) == 0x80)
        last--;
    return space_len(after(text, last)) > 0;
}

static bool has_escape(struct span path)
{
    const unsigned char *bytes = (const unsigned char *)path.data;
    for (size_t i = 0; i + 2 < path.len; i++)
        if (bytes[i] == '%' && isxdigit(bytes[i + 1]) && isxdigit(bytes[i + 2]))
            return true;
    return false;
}

int needs_add_path(struct needs *needs, enum need_kind kind, struct span path, struct error *err)
{
    if (path.len == 0 || space_len(path) || ends_in_space(path) || strchr("~@", path.data[0]) ||
        span_starts_with(path, "file:"))
        return error_set(err, ERR_USAGE,
                         "the path \"%.*s\" could name more than one file; give it in full, from "
                         "/, with no space at either end",
                         (int)path.len, path.data);
    if (needs->decodes && has_escape(path))
        return error_set(err, ERR_USAGE,
                         "this tool decodes %% in a path, so use the shell for %.*s", (int)path.len,
                         path.data);
    return needs_add(needs, kind, path, err);
}

/*
 * Codex also takes an indented line for a header, so a line of context that looks like one counts.
 */
static int add_patch_line(struct needs *needs, struct span line, struct error *err)
{
    static const char *const headers[] = {
        "*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "};
    bool is_context = span_starts_with(line, " ");
    for (size_t len; (len = space_len(line)) > 0;)
        line = after(line, len);
    line = span_trim(line);
    for (size_t i = 0; i < COUNT(headers); i++)
        if (span_starts_with(line, headers[i]))
            return needs_add_path(needs, NEED_WRITE, after(line, strlen(headers[i])), err);
    if (is_context || !span_starts_with(line, "***") || span_equals(line, "*** Begin Patch") ||
        span_equals(line, "*** End Patch") || span_equals(line, "*** End of File"))
        return 0;
    return error_set(err, ERR_USAGE, "the patch has a header that Writ does not know: %.*s",
                     (int)line.len, line.data);
}

int needs_add_patch(struct needs *needs, const char *patch, struct error *err)
{
    struct span rest = span_of(patch);
    for (struct span line; span_next(&rest, '\n', &line);)
        if (add_patch_line(needs, line, err) < 0)
            return -1;
    return needs->count > 0 ? 0 : error_set(err, ERR_USAGE, "the patch names no file");
}

/* The host ends at the first of `ends`. Parsers disagree on "@" and "\", which no host may hold. */
static int add_host(struct needs *needs, const char *url, const char *ends, struct error *err)
{
    bool is_secure = strncasecmp(url, "https://", strlen("https://")) == 0;
    if (!is_secure && strncasecmp(url, "http://", strlen("http://")) != 0)
        return error_set(err, ERR_USAGE, "a URL must start with http:// or https://: %.200s", url);
    const char *start = strstr(url, "://") + strlen("://");
    CLEANUP(buf_done) struct buf address = {0};
    if (host_normalize((struct span){start, strcspn(start, ends)}, &address, err) < 0)
        return error_wrap(err, "the URL %.200s", url);

    struct span host;
    struct span port;
    host_split(buf_span(&address), &host, &port);
    if (port.len == 0)
        buf_add_text(&address, is_secure ? ":443" : ":80");
    return needs_add(needs, NEED_NET, buf_span(&address), err);
}

int needs_add_url(struct needs *needs, const char *url, struct error *err)
{
    return add_host(needs, url, "/?#", err);
}

int needs_add_urls(struct needs *needs, const char *text, struct error *err)
{
    for (const char *word = text; *(word += strspn(word, BLANKS));) {
        size_t len = strcspn(word, BLANKS);
        const char *mark = memmem(word, len, "://", 3);
        if (mark && memmem(mark + 1, (size_t)(word + len - mark - 1), "://", 3))
            return error_set(err, ERR_USAGE, "put a space between URLs: %.200s", word);
        if (mark && add_host(needs, word, "/?#" BLANKS, err) < 0)
            return -1;
        word += len;
    }
    return needs->count > 0 ? 0 : error_set(err, ERR_USAGE, "the call names no URL");
}
