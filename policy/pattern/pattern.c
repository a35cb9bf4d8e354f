#include "policy/pattern/pattern.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/pattern/glob.h"
#include "policy/pattern/host.h"
#include "policy/pattern/match.h"
#include "policy/pattern/name.h"
#include "policy/pattern/secret_route.h"

/* Ordinary characters in the normal form. Escaping them is for readings.h. */
#define GROUPERS "{}[]"

bool pattern_is_set(const char *pattern)
{
    return pattern[0] == '@';
}

static int check_bytes(struct span text, struct error *err)
{
    if (text.len == 0)
        return error_set(err, ERR_USAGE, "the pattern is empty");
    for (size_t i = 0; i < text.len; i++) {
        if ((unsigned char)text.data[i] < ' ' || text.data[i] == '\x7f')
            return error_set(err, ERR_USAGE, "a pattern cannot hold a control character");
        if (text.data[i] == '\\' && (++i == text.len || !strchr("*?\\~@" GROUPERS, text.data[i])))
            return error_set(err, ERR_USAGE,
                             "a backslash goes only before * ? ~ @ { } [ ] or another backslash");
    }
    return 0;
}

static bool is_odd_blank(enum syntax syntax, uint32_t code_point)
{
    /* Real files' names have these two: from macOS's clock, and from East Asian keyboards. */
    if (code_point == 0x202f || code_point == 0x3000)
        return syntax != SYNTAX_PATH;
    return code_point == 0xa0 || (code_point >= 0x2000 && code_point <= 0x200b) ||
           code_point == 0x205f || code_point == 0x2060 || code_point == 0xfeff;
}

/* Pasted from a page, a deny with one of these would look right and match nothing. */
static int check_blanks(enum syntax syntax, struct span text, struct error *err)
{
    for (size_t i = 0; i < text.len; i++) {
        uint32_t code_point = 0;
        if ((unsigned char)text.data[i] >= 0x80 &&
            utf8_decode((struct span){text.data + i, text.len - i}, &code_point) > 1 &&
            is_odd_blank(syntax, code_point))
            return error_set(err, ERR_USAGE,
                             "it holds U+%04X, a blank that is no plain space; retype it, or "
                             "write * in its place",
                             code_point);
    }
    return 0;
}

/* Copies `text` with each run of a byte in `repeatable` cut to one. True if one was cut. */
static bool add_squeezed(struct buf *out, struct span text, const char *repeatable)
{
    size_t uncopied = 0;
    char previous = '\0';
    for (size_t i = 0; i < text.len; i += previous == '\\' ? 2 : 1) {
        if (text.data[i] == previous && strchr(repeatable, previous)) {
            buf_add(out, text.data + uncopied, i - uncopied);
            uncopied = i + 1;
        }
        previous = text.data[i];
    }
    buf_add(out, text.data + uncopied, text.len - uncopied);
    return uncopied > 0;
}

static int add_segment(struct buf *out, struct span segment, struct error *err)
{
    if (span_equals(segment, ".."))
        return error_set(err, ERR_USAGE,
                         "a pattern cannot hold \"..\"; name a place outside the worktree by its "
                         "absolute path");
    if (out->len > 0 && !text_ends_with(out->data, "/"))
        buf_add_char(out, '/');
    if (out->len == 0 && strchr("~@", segment.data[0]))
        buf_add_char(out, '\\');

    size_t start = out->len;
    if (span_equals(segment, "**"))
        buf_add_text(out, "**");
    else if (add_squeezed(out, segment, "*"))
        return error_set(err, ERR_USAGE,
                         "** must be a whole segment; write %.*s**/%s for any depth, or %s for one",
                         (int)start, out->data, out->data + start, out->data);
    return 0;
}

static int add_path(struct buf *out, struct span text, struct error *err)
{
    struct span segment;
    if (span_equals(text, "~") || span_starts_with(text, "~/")) {
        span_next(&text, '/', &segment);
        buf_add_text(out, "~/");
    } else if (text.data[0] == '~') {
        return error_set(err, ERR_USAGE,
                         "only ~/ names a home; write \\~ for a name that starts with a real ~");
    } else if (text.data[0] == '/') {
        buf_add_char(out, '/');
    }

    size_t root_len = out->len;
    bool deep = false;
    while (span_next(&text, '/', &segment)) {
        if (segment.len == 0 || span_equals(segment, ".") || (deep && span_equals(segment, "**")))
            continue;
        if (add_segment(out, segment, err) < 0)
            return -1;
        deep = span_equals(segment, "**");
    }
    if (out->len == root_len)
        buf_add_text(out, "**");
    /* Or "./ /etc" would be stored as " /etc", and read back as "/etc". */
    if (span_trim(buf_span(out)).len < out->len)
        return error_set(err, ERR_USAGE,
                         "a path cannot start or end with a space; write ? in its place");
    return 0;
}

/* A stored token may hold text that is no route, which matches nothing. readings.h refuses it. */
static bool add_route(struct buf *out, struct span text)
{
    struct error malformed;
    CLEANUP(string_free) char *copy = span_dup(text);
    CLEANUP(secret_route_done) struct secret_route route = {0};
    if (secret_route_read_pattern(copy, &route, &malformed) < 0)
        return false;
    secret_route_spell(&route, out);
    return true;
}

static int add_normal(struct buf *out, enum syntax syntax, struct span text, struct error *err)
{
    if (syntax == SYNTAX_PATH)
        return add_path(out, text, err);
    if (syntax == SYNTAX_HOST)
        return host_normalize_pattern(text, out, err);
    if (syntax == SYNTAX_ROUTE && add_route(out, text))
        return 0;
    add_squeezed(out, text, syntax == SYNTAX_COMMAND ? "* " : "");
    /* Every command matches this, and only a lone star is known to admit shell syntax. */
    if (syntax == SYNTAX_COMMAND && strcmp(buf_text(out), "* *") == 0)
        buf_truncate(out, 1);
    return 0;
}

static char *unescape_groupers(struct span text)
{
    struct buf plain = {0};
    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] == '\\' && !strchr(GROUPERS, text.data[++i]))
            buf_add_char(&plain, '\\');
        buf_add_char(&plain, text.data[i]);
    }
    return buf_take(&plain);
}

static int check_size(size_t len, struct error *err)
{
    if (len > GLOB_MAX_BYTES)
        return error_set(err, ERR_TOO_LARGE, "the pattern exceeds %d bytes", GLOB_MAX_BYTES);
    return 0;
}

int pattern_normalize_syntax(enum syntax syntax, const char *text, char **out, struct error *err)
{
    struct span trimmed = span_trim(span_of(text));
    if (check_size(trimmed.len, err) < 0 || check_bytes(trimmed, err) < 0 ||
        check_blanks(syntax, trimmed, err) < 0)
        return -1;
    if (pattern_is_set(trimmed.data))
        return error_set(err, ERR_USAGE, "a set cannot stand here; write \\@ for a real @");

    CLEANUP(buf_done) struct buf normal = {0};
    CLEANUP(string_free)
    char *plain = memchr(trimmed.data, '\\', trimmed.len) ? unescape_groupers(trimmed) : NULL;
    if (add_normal(&normal, syntax, plain ? span_of(plain) : trimmed, err) < 0 ||
        check_size(normal.len, err) < 0)
        return -1;
    *out = span_dup(buf_span(&normal));
    return 0;
}

int pattern_check_choice(enum action action, const char *text, bool literal, struct error *err)
{
    const char *const *choices = action_choices(action);
    if (!choices)
        return 0;
    for (const char *const *choice = choices; *choice; choice++)
        if (literal ? strcmp(text, *choice) == 0
                    : glob_text_matches(span_of(text), span_of(*choice)))
            return 0;

    CLEANUP(buf_done) struct buf names = {0};
    for (const char *const *choice = choices; *choice; choice++)
        buf_printf(&names, "%s%s", choice == choices ? "" : ", ", *choice);
    return error_set(err, ERR_USAGE, "%s has no resource \"%.100s\"; it has: %s",
                     action_name(action, NULL), text, buf_text(&names));
}

/* Refuses what could never match, so that a mistyped deny cannot pass unnoticed. */
static int check_for_action(enum action action, const char *pattern, struct error *err)
{
    switch (action) {
    case ACTION_COMMIT:
        if (match_space(pattern) != PATH_RELATIVE && !match_floats(pattern))
            return error_set(err, ERR_USAGE,
                             "a committed path is relative to the worktree's root, as in src/**");
        return 0;
    case ACTION_BRANCH:
        if (strpbrk(pattern, " ~^:?[") || text_starts_with(pattern, "refs/heads/"))
            return error_set(err, ERR_USAGE, "expected a branch's short name, as in writ/api");
        return 0;
    case ACTION_WORKTREE:
    case ACTION_TEAM:
        if (strpbrk(pattern, "/\\?") || strcmp(pattern, "..") == 0)
            return error_set(err, ERR_USAGE, "expected a name, with * for any text, not a path");
        return 0;
    case ACTION_LISTEN:
        return strcmp(pattern, "*") == 0 ? 0 : host_check_port(span_of(pattern), err);
    case ACTION_ENV:
        if (pattern[strspn(pattern, NAME_ALNUM "_.-*")])
            return error_set(err, ERR_USAGE,
                             "expected a variable's name, with * for any text, and no value");
        return 0;
    case ACTION_DELEGATE:
        return name_check_actor_pattern(pattern, err);
    default:
        return pattern_check_choice(action, pattern, false, err);
    }
}

int pattern_normalize(enum action action, const char *text, char **out, struct error *err)
{
    CLEANUP(string_free) char *pattern = NULL;
    if (pattern_normalize_syntax(action_syntax(action), text, &pattern, err) < 0 ||
        check_for_action(action, pattern, err) < 0)
        return -1;
    *out = TAKE(pattern);
    return 0;
}

int pattern_normalize_or_set(enum action action, const char *text, char **out, struct error *err)
{
    CLEANUP(string_free) char *trimmed = span_dup(span_trim(span_of(text)));
    if (!pattern_is_set(trimmed))
        return pattern_normalize(action, trimmed, out, err);
    if (name_check_set(trimmed + 1, err) < 0)
        return -1;
    *out = TAKE(trimmed);
    return 0;
}

int pattern_normalize_owned(const struct strings *paths, struct strings *out, struct error *err)
{
    for (size_t i = 0; i < paths->count; i++) {
        CLEANUP(string_free) char *pattern = NULL;
        if (pattern_normalize(ACTION_COMMIT, paths->items[i], &pattern, err) < 0)
            return error_wrap(err, "owned path \"%.200s\"", paths->items[i]);
        const char *relative = pattern + match_floats(pattern);
        if (!strings_contain(out, relative))
            strings_add(out, relative);
    }
    return 0;
}

bool pattern_add_literal(const char *pattern, struct strings *out)
{
    if (pattern_is_set(pattern) || !glob_is_literal(span_of(pattern)))
        return false;
    CLEANUP(string_free) char *literal = glob_unescape(span_of(pattern));
    if (!strings_contain(out, literal))
        strings_adopt(out, TAKE(literal));
    return true;
}
