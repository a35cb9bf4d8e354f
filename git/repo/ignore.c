#include "git/repo/ignore.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/formats/document.h"
#include "base/path.h"
#include "base/text.h"
#include "git/repo/beneath.h"

/* See gitignore(5). */
struct ignore_rule {
    struct strings segments;
    bool negated;
    bool for_directories;
    bool anchored;
};

struct ignore_level {
    char *name; /* "" for the root */
    bool ignored;
    struct ignore_rule *rules;
    size_t rule_count;
};

/* A space after a backslash stays. */
static struct span trim_line(struct span line)
{
    size_t end = line.len - (line.len > 0 && line.data[line.len - 1] == '\r');
    size_t kept = 0;
    for (size_t at = 0; at < end; at++) {
        if (line.data[at] == ' ')
            continue;
        at += line.data[at] == '\\' && at + 1 < end;
        kept = at + 1;
    }
    return (struct span){line.data, kept};
}

/* The length of the character, escape or bracket at `at`; 0 if it is cut short. */
static size_t element_length(const char *at)
{
    if (*at != '[')
        return *at != '\\' ? 1 : at[1] ? 2 : 0;
    const char *end = at + 1 + (at[1] == '!' || at[1] == '^');
    for (const char *first = end; *end != ']' || end == first; end++) {
        const char *close = text_starts_with(end, "[:") ? strchr(end + 2, ']') : NULL;
        if (close && close[-1] == ':')
            end = close;
        else if (*end == '\\')
            end++;
        if (!*end)
            return 0;
    }
    return (size_t)(end + 1 - at);
}

/* False if the pattern can match nothing. A slash in brackets parts no names. */
static bool split_pattern(const char *pattern, struct strings *out)
{
    for (const char *start = pattern, *at = pattern;;) {
        size_t len = *at ? element_length(at) : 1;
        if (len == 0)
            return false;
        if (*at && at[len - 1] != '/') {
            at += len;
            continue;
        }
        struct span segment = {start, (size_t)(at - start)};
        bool only_stars = segment.len > 1 && strspn(start, "*") == segment.len;
        strings_add_span(out, only_stars ? span_of("**") : segment);
        if (!*at || segment.len == 0)
            return segment.len > 0;
        start = at += len;
    }
}

static void add_rule(struct ignore_level *level, struct span line)
{
    line = trim_line(line);
    if (line.len == 0 || line.data[0] == '#')
        return;
    struct ignore_rule rule = {.negated = line.data[0] == '!',
                               .for_directories = line.data[line.len - 1] == '/'};
    CLEANUP(string_free)
    char *pattern =
        xstrndup(line.data + rule.negated, line.len - rule.negated - rule.for_directories);
    rule.anchored = strchr(pattern, '/') != NULL;
    if (split_pattern(pattern + (pattern[0] == '/'), &rule.segments))
        *APPEND(level->rules, level->rule_count) = rule;
    else
        strings_done(&rule.segments);
}

static void add_file(struct ignore *ignore, struct ignore_level *level, const char *path,
                     int (*read_file)(const char *, size_t, struct buf *, struct error *))
{
    struct error err;
    CLEANUP(buf_done) struct buf bytes = {0};
    if (read_file(path, IGNORE_FILE_MAX_BYTES, &bytes, &err) < 0) {
        ignore->lacks_rules |= err.code != ERR_NOT_FOUND;
        return;
    }
    struct span text = document_without_mark(buf_span(&bytes));
    for (struct span line; span_next(&text, '\n', &line);)
        add_rule(level, line);
}

/* Only the last "**" is ever retried. A final one needs something below it. */
static bool segments_match(char *const *pattern, char *const *names, size_t count)
{
    char *const *retry = NULL;
    for (size_t at = 0, retry_at = 0;;) {
        if (*pattern && strcmp(*pattern, "**") == 0) {
            if (!pattern[1])
                return at < count;
            retry = ++pattern;
            retry_at = at;
        } else if (at == count) {
            return !*pattern;
        } else if (*pattern && fnmatch(*pattern, names[at], 0) == 0) {
            pattern++;
            at++;
        } else if (retry) {
            pattern = retry;
            at = ++retry_at;
        } else {
            return false;
        }
    }
}

/* For the first `count` names, whose directories are the first `count` levels. */
static bool is_ignored(const struct ignore *ignore, char *const *names, size_t count,
                       bool is_directory)
{
    if (ignore->levels[count - 1].ignored)
        return true;
    for (size_t depth = count; depth-- > 0;) {
        const struct ignore_level *level = &ignore->levels[depth];
        for (size_t i = level->rule_count; i-- > 0;) {
            const struct ignore_rule *rule = &level->rules[i];
            size_t first = rule->anchored ? depth : count - 1;
            if ((is_directory || !rule->for_directories) &&
                segments_match(rule->segments.items, names + first, count - first))
                return !rule->negated;
        }
    }
    return false;
}

static void leave(struct ignore *ignore, size_t depth)
{
    while (ignore->depth > depth) {
        struct ignore_level *level = &ignore->levels[--ignore->depth];
        for (size_t i = 0; i < level->rule_count; i++)
            strings_done(&level->rules[i].segments);
        free(level->rules);
        free(level->name);
    }
}

/* Adds the level of the directory that the first `ignore->depth` names lead to. */
static void enter(struct ignore *ignore, char *const *names)
{
    size_t count = ignore->depth;
    struct ignore_level level = {xstrdup(count ? names[count - 1] : ""),
                                 .ignored = count && is_ignored(ignore, names, count, true)};
    for (size_t i = 0; count == 0 && i < ignore->outer.count; i++)
        add_file(ignore, &level, ignore->outer.items[i], file_read);

    CLEANUP(buf_done) struct buf path = {0};
    buf_add_text(&path, ignore->root ? ignore->root : "");
    for (size_t i = 0; i <= count; i++)
        buf_printf(&path, "/%s", i < count ? names[i] : IGNORE_FILE);
    if (ignore->root && !level.ignored)
        add_file(ignore, &level, path.data, beneath_read_path);

    ignore->levels = xreallocarray(ignore->levels, count + 1, sizeof(level));
    ignore->levels[ignore->depth++] = level;
}

bool ignore_matches(struct ignore *ignore, const char *relative, bool is_directory)
{
    CLEANUP(strings_done) struct strings names = {0};
    struct span rest = span_of(relative);
    for (struct span name; span_next(&rest, '/', &name);)
        strings_add_span(&names, name);
    if (names.count == 0)
        return false;

    size_t shared = ignore->depth > 0;
    while (shared < ignore->depth && shared < names.count &&
           strcmp(ignore->levels[shared].name, names.items[shared - 1]) == 0)
        shared++;
    if (shared < names.count)
        leave(ignore, shared);
    while (ignore->depth < names.count)
        enter(ignore, names.items);
    return is_ignored(ignore, names.items, names.count, is_directory);
}

void ignore_forget(struct ignore *ignore)
{
    leave(ignore, 0);
}

void ignore_done(struct ignore *ignore)
{
    ignore_forget(ignore);
    free(TAKE(ignore->levels));
    strings_done(&ignore->outer);
}
