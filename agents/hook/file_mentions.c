#include "agents/hook/file_mentions.h"

#include <ctype.h>

#include "agents/hook/needs.h"

/* Emphasis, a link, a fragment or a space beyond ASCII may end the path at any of these. */
static bool may_end_at(unsigned char byte)
{
    return !isalnum(byte) && !strchr("./-", byte) && (byte & 0xc0) != 0x80;
}

static size_t comment_len(const char *at, const char *end)
{
    if (!span_starts_with((struct span){at, (size_t)(end - at)}, "<!--"))
        return 0;
    const char *close = memmem(at, (size_t)(end - at), "-->", strlen("-->"));
    return close ? (size_t)(close - at) + strlen("-->") : 0;
}

/* The path is read without comments and backslashes, by which it could be spelled in pieces. */
static void add_readings(const char *at, const char *end, struct strings *out)
{
    CLEANUP(buf_done) struct buf path = {0};
    while (at < end && !isspace((unsigned char)*at) && *at && path.len < NEEDS_PATH_MAX_BYTES &&
           out->count <= FILE_MENTIONS_MAX) {
        if (path.len && may_end_at((unsigned char)*at))
            strings_add(out, buf_text(&path));
        size_t skipped = comment_len(at, end);
        at += skipped ? skipped : *at == '\\' && at + 1 < end;
        if (!skipped)
            buf_add_char(&path, *at++);
    }
    if (path.len)
        strings_add(out, buf_text(&path));
}

int file_mentions_find(struct span text, struct strings *out, struct error *err)
{
    for (size_t i = 0; i < text.len && out->count <= FILE_MENTIONS_MAX; i++)
        if (text.data[i] == '@' && (i == 0 || !isalnum((unsigned char)text.data[i - 1])))
            add_readings(text.data + i + 1, text.data + text.len, out);
    if (out->count > FILE_MENTIONS_MAX)
        return error_set(err, ERR_TOO_LARGE, "it has more than %d mentions with @",
                         FILE_MENTIONS_MAX);
    return 0;
}
