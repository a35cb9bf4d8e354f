#include "policy/pattern/alternatives.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define RANGE_MAX 999999999

/* Each may be tried up to the end of the text, and again for every alternative. */
#define OPENERS_MAX 32

/* Braces or a class in a text, and what may stand in their place. */
struct choice_group {
    size_t start;
    size_t end; /* just after it */
    bool negated;
    bool trial;             /* it only looks for the end, and keeps no choice */
    struct strings choices; /* cut short just past ALTERNATIVES_MAX */
};

static void group_done(struct choice_group *group)
{
    strings_done(&group->choices);
}

static bool has_room(const struct choice_group *group)
{
    return !group->trial && group->choices.count <= ALTERNATIVES_MAX;
}

static size_t step(const char *text)
{
    return text[0] == '\\' && text[1] ? 2 : 1;
}

/* A reversed range counts as the same characters. */
static void add_characters(struct choice_group *group, uint32_t first, uint32_t last)
{
    uint32_t highest = first > last ? first : last;
    for (uint32_t each = first + last - highest; each <= highest && has_room(group); each++) {
        if (each == '/' || (each >= 0xd800 && each <= 0xdfff))
            continue;
        CLEANUP(buf_done) struct buf choice = {0};
        if (each < 0x80 && strchr("*?\\~@", (int)each))
            buf_add_char(&choice, '\\');
        utf8_append(&choice, each);
        strings_add(&group->choices, buf_text(&choice));
    }
}

static bool is_letter(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
}

/* "1..3", "01..12" or "a..f". */
static bool read_sequence(struct span inside, struct choice_group *group)
{
    const char *dots = memmem(inside.data, inside.len, "..", 2);
    if (!dots)
        return false;
    if (inside.len == 4 && is_letter(inside.data[0]) && is_letter(inside.data[3])) {
        add_characters(group, (uint32_t)inside.data[0], (uint32_t)inside.data[3]);
        return true;
    }
    struct span left = {inside.data, (size_t)(dots - inside.data)};
    struct span right = {dots + 2, inside.len - left.len - 2};
    int64_t first = 0;
    int64_t last = 0;
    if (!text_to_number(left, RANGE_MAX, &first) || !text_to_number(right, RANGE_MAX, &last))
        return false;
    bool padded = (left.len > 1 && left.data[0] == '0') || (right.len > 1 && right.data[0] == '0');
    int width = padded ? (int)(left.len > right.len ? left.len : right.len) : 0;
    int64_t highest = first > last ? first : last;
    for (int64_t each = first + last - highest; each <= highest && has_room(group); each++)
        strings_adopt(&group->choices, xasprintf("%0*" PRId64, width, each));
    return true;
}

/* People write "{a, b}" too, though a shell would keep the space. */
static void add_choice(struct choice_group *group, struct span choice)
{
    strings_add_span(&group->choices, choice);
    struct span trimmed = span_trim(choice);
    if (trimmed.len > 0 && trimmed.len < choice.len)
        strings_add_span(&group->choices, trimmed);
}

static bool read_braces(const char *text, struct choice_group *group)
{
    size_t depth = 0;
    size_t choice = group->start + 1;
    for (size_t i = choice; text[i]; i += step(text + i)) {
        if (depth > 0 || !strchr(",}", text[i])) {
            depth += text[i] == '{';
            depth -= text[i] == '}';
            continue;
        }
        struct span inside = {text + choice, i - choice};
        group->end = i + 1;
        if (text[i] == '}' && group->choices.count == 0)
            return read_sequence(inside, group);
        add_choice(group, inside);
        if (text[i] == '}')
            return true;
        choice = i + 1;
    }
    return false;
}

/* The length of a name such as "[:digit:]" at the start of `text`, or 0. */
static size_t read_named_class(const char *text, struct choice_group *group)
{
    static const struct {
        const char *name;
        const char *ranges; /* the first and the last of each */
    } classes[] = {{"[:digit:]", "09"},   {"[:lower:]", "az"},     {"[:upper:]", "AZ"},
                   {"[:alpha:]", "azAZ"}, {"[:alnum:]", "09azAZ"}, {"[:xdigit:]", "09afAF"}};
    for (size_t i = 0; i < COUNT(classes); i++) {
        if (!text_starts_with(text, classes[i].name))
            continue;
        for (const char *range = classes[i].ranges; *range; range += 2)
            add_characters(group, (uint32_t)range[0], (uint32_t)range[1]);
        return strlen(classes[i].name);
    }
    return 0;
}

/* 0 for what no class holds, which rules out the shell's `[ -f x ]` and an IPv6 address. */
static size_t read_member(const char *text, uint32_t *out)
{
    if ((unsigned char)text[0] <= ' ' || strchr("]/\\:", text[0]))
        return 0;
    return utf8_decode((struct span){text, strnlen(text, 4)}, out);
}

static bool read_class(const char *text, struct choice_group *group)
{
    size_t at = group->start + 1;
    group->negated = text[at] == '!' || text[at] == '^';
    at += group->negated;
    while (text[at] != ']') {
        size_t len = read_named_class(text + at, group);
        if (len == 0) {
            uint32_t first = 0;
            uint32_t last = 0;
            len = read_member(text + at, &first);
            if (len == 0)
                return false;
            size_t last_len = text[at + len] == '-' ? read_member(text + at + len + 1, &last) : 0;
            add_characters(group, first, last_len > 0 ? last : first);
            len += last_len > 0 ? last_len + 1 : 0;
        }
        at += len;
    }
    group->end = at + 1;
    if (has_room(group))
        strings_sort_unique(&group->choices);
    return group->trial || group->choices.count > 0;
}

static bool is_class(const char *text, size_t start)
{
    return read_class(text, &(struct choice_group){.start = start, .trial = true});
}

static int check_openers(const char *text, struct error *err)
{
    size_t count = 0;
    for (; *text; text += step(text))
        count += *text == '{' || *text == '[';
    if (count > OPENERS_MAX)
        return error_set(err, ERR_TOO_LARGE,
                         "it opens more than %d braces and brackets; write \\[ and \\{ for those "
                         "that are part of a name",
                         OPENERS_MAX);
    return 0;
}

/* The first group from `from` on that starts with `opener`. *out is zero if there is none. */
static bool find_group(const char *text, size_t from, char opener, struct choice_group *out)
{
    for (size_t i = from; text[i]; i += step(text + i)) {
        if (text[i] != opener)
            continue;
        out->start = i;
        if (opener == '{' ? read_braces(text, out) : is_class(text, i) && read_class(text, out))
            return true;
        group_done(out);
        *out = (struct choice_group){0};
    }
    return false;
}

bool alternatives_occur(const char *text)
{
    CLEANUP(group_done) struct choice_group group = {0};
    struct error too_many;
    return check_openers(text, &too_many) < 0 || find_group(text, 0, '{', &group) ||
           find_group(text, 0, '[', &group);
}

static int add_text(struct strings *out, const char *text, struct error *err)
{
    strings_add(out, text);
    if (out->count > ALTERNATIVES_MAX)
        return error_set(err, ERR_TOO_LARGE,
                         "its braces and brackets stand for more than %d patterns; use a wildcard, "
                         "or write \\[ and \\{ for those that are part of a name",
                         ALTERNATIVES_MAX);
    return 0;
}

static char *with_choice(const char *text, const struct choice_group *group, const char *choice)
{
    return xasprintf("%.*s%s%s", (int)group->start, text, choice, text + group->end);
}

static int expand_braces(const char *text, size_t from, struct strings *out, struct error *err)
{
    CLEANUP(group_done) struct choice_group group = {0};
    if (!find_group(text, from, '{', &group))
        return add_text(out, text, err);
    for (size_t i = 0; i < group.choices.count; i++) {
        CLEANUP(string_free) char *chosen = with_choice(text, &group, group.choices.items[i]);
        if (expand_braces(chosen, group.start, out, err) < 0)
            return -1;
    }
    return 0;
}

int alternatives_of_braces(const char *text, struct strings *out, struct error *err)
{
    return check_openers(text, err) < 0 ? -1 : expand_braces(text, 0, out, err);
}

/* No file is named ".", and "app/[...slug]" must not come to mean all of "app". */
static bool makes_dot_segment(const char *text, const struct choice_group *group,
                              const char *choice)
{
    return strcmp(choice, ".") == 0 && (group->start == 0 || text[group->start - 1] == '/') &&
           strchr("/", text[group->end]);
}

static int expand_classes(const char *text, size_t from, struct strings *out, struct error *err)
{
    CLEANUP(group_done) struct choice_group group = {0};
    if (!find_group(text, from, '[', &group))
        return add_text(out, text, err);
    if (group.negated)
        return error_set(err, ERR_USAGE,
                         "a pattern cannot leave characters out with [! or [^; list those that it "
                         "covers, use a wildcard, or write \\[ for a bracket in a name");
    if (expand_classes(text, group.end, out, err) < 0)
        return -1;
    for (size_t i = 0; i < group.choices.count; i++) {
        const char *choice = group.choices.items[i];
        CLEANUP(string_free) char *chosen = with_choice(text, &group, choice);
        if (!makes_dot_segment(text, &group, choice) &&
            expand_classes(chosen, group.start + strlen(choice), out, err) < 0)
            return -1;
    }
    return 0;
}

int alternatives_of_classes(const char *text, struct strings *out, struct error *err)
{
    return check_openers(text, err) < 0 ? -1 : expand_classes(text, 0, out, err);
}
