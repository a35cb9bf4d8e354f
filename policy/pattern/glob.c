#include "policy/pattern/glob.h"

#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"

#define LITERAL_BYTES 6 /* that a quick look for a pattern compares */

static struct span after(struct span span, size_t len)
{
    return (struct span){span.data + len, span.len - len};
}

/* How many bytes of `pattern` match the next byte of a name: 0 if they do not. */
static size_t match_byte(struct span pattern, char byte)
{
    if (pattern.len >= 2 && pattern.data[0] == '\\')
        return pattern.data[1] == byte ? 2 : 0;
    return pattern.len > 0 && (pattern.data[0] == '?' || pattern.data[0] == byte);
}

/* Only the last star is ever retried: what an earlier one could take, the last can take too. */
bool glob_segment_matches(struct span segment, struct span name)
{
    struct span retry_segment = {0};
    struct span retry_name = {0};
    for (;;) {
        if (segment.len > 0 && segment.data[0] == '*') {
            retry_segment = segment = after(segment, 1);
            retry_name = name;
            continue;
        }
        if (name.len == 0)
            return segment.len == 0;
        size_t used = match_byte(segment, name.data[0]);
        if (used > 0) {
            segment = after(segment, used);
            name = after(name, 1);
        } else if (retry_segment.data) {
            segment = retry_segment;
            name = retry_name = after(retry_name, 1);
        } else {
            return false;
        }
    }
}

/* The same walk one level up, with segments for bytes and "**" for the star. */
bool glob_path_matches_by(struct span pattern, struct span path, glob_segment_matcher *matches)
{
    struct span retry_pattern = {0};
    struct span retry_path = {0};
    for (struct span segment, name; span_next(&pattern, '/', &segment);) {
        if (span_equals(segment, "**")) {
            retry_pattern = pattern;
            retry_path = path;
        } else if (!span_next(&path, '/', &name)) {
            return false;
        } else if (!matches(segment, name)) {
            if (!retry_pattern.data)
                return false;
            span_next(&retry_path, '/', &name);
            pattern = retry_pattern;
            path = retry_path;
        }
    }
    return true;
}

static bool is_plain_byte(char byte)
{
    return byte != '*' && byte != '?' && byte != '/' && byte != '\\';
}

/* Whether the path lacks the first literal bytes of the pattern, and so cannot match it. */
static bool lacks_literal(struct span pattern, struct span path)
{
    while (pattern.len > 0 && !is_plain_byte(pattern.data[0]))
        pattern = after(pattern, 1);
    if (pattern.len == 0)
        return false;
    for (const char *found; path.len > 0 && (found = memchr(path.data, *pattern.data, path.len));) {
        path = after(path, (size_t)(found - path.data));
        size_t same = 1;
        while (same < MIN(pattern.len, path.len) && same < LITERAL_BYTES &&
               pattern.data[same] == path.data[same])
            same++;
        if (same == LITERAL_BYTES || same == pattern.len || !is_plain_byte(pattern.data[same]))
            return false;
        path = after(path, 1);
    }
    return true;
}

bool glob_path_matches(struct span pattern, struct span path)
{
    /* No index can set aside a pattern that may match at any depth, and a policy has dozens. */
    if (span_starts_with(pattern, "**") && lacks_literal(pattern, path))
        return false;
    return glob_path_matches_by(pattern, path, glob_segment_matches);
}

/* The literal text between two stars. */
struct piece {
    char bytes[GLOB_MAX_BYTES];
    size_t len;
    bool last;
};

static void next_piece(struct span *pattern, struct piece *piece)
{
    size_t used = 0;
    piece->len = 0;
    while (used < pattern->len && pattern->data[used] != '*' && piece->len < GLOB_MAX_BYTES) {
        used += pattern->data[used] == '\\' && used + 1 < pattern->len;
        piece->bytes[piece->len++] = pattern->data[used++];
    }
    piece->last = used == pattern->len;
    *pattern = after(*pattern, used + !piece->last);
}

/* Takes each piece at its first place, which memmem finds in linear time. */
static bool matches_after_star(struct span pattern, struct span text)
{
    struct piece piece;
    for (next_piece(&pattern, &piece); !piece.last; next_piece(&pattern, &piece)) {
        const char *found = memmem(text.data, text.len, piece.bytes, piece.len);
        if (!found)
            return false;
        text = after(text, (size_t)(found - text.data) + piece.len);
    }
    return text.len >= piece.len &&
           memcmp(text.data + text.len - piece.len, piece.bytes, piece.len) == 0;
}

bool glob_text_matches_from(struct span pattern, struct span text, const size_t *starts,
                            size_t start_count)
{
    struct piece head;
    next_piece(&pattern, &head);
    for (size_t i = 0; i < start_count; i++) {
        struct span rest = after(text, starts[i]);
        bool fits = head.last ? rest.len == head.len : rest.len >= head.len;
        /* The first start that fits settles it, since a star can take the text up to any other. */
        if (fits && memcmp(rest.data, head.bytes, head.len) == 0)
            return head.last || matches_after_star(pattern, after(rest, head.len));
    }
    return false;
}

bool glob_text_matches(struct span pattern, struct span text)
{
    const size_t start = 0;
    return glob_text_matches_from(pattern, text, &start, 1);
}

bool glob_is_literal(struct span pattern)
{
    for (size_t i = 0; i < pattern.len; i += pattern.data[i] == '\\' ? 2 : 1)
        if (pattern.data[i] == '*' || pattern.data[i] == '?')
            return false;
    return true;
}

char *glob_unescape(struct span pattern)
{
    char *literal = xmalloc(pattern.len + 1);
    size_t len = 0;
    for (size_t i = 0; i < pattern.len; i++) {
        i += pattern.data[i] == '\\' && i + 1 < pattern.len;
        literal[len++] = pattern.data[i];
    }
    literal[len] = '\0';
    return literal;
}

char *glob_escape(const char *literal)
{
    struct buf pattern = {0};
    for (const char *byte = literal; *byte; byte++) {
        if (strchr(byte == literal ? "*?\\~@" : "*?\\", *byte))
            buf_add_char(&pattern, '\\');
        buf_add_char(&pattern, *byte);
    }
    return buf_take(&pattern);
}

char *glob_escape_fully(const char *literal)
{
    CLEANUP(string_free) char *pattern = glob_escape(literal);
    struct buf out = {0};
    for (const char *byte = pattern; *byte; byte++) {
        if (*byte == '{' || *byte == '[')
            buf_add_char(&out, '\\');
        buf_add_char(&out, *byte);
    }
    return buf_take(&out);
}
