#include "policy/pattern/option_match.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/pattern/glob.h"

/* In "--force*", the star may be the rest of the name. */
static bool names_alike(const struct call_option *wanted, struct span name,
                        const struct call_option *given)
{
    struct span rest = span_of(given->names);
    for (struct span other; span_next(&rest, given->listed ? ',' : '\0', &other);)
        if (glob_text_matches(name, other))
            return true;
    /* A long name may be cut short, though "--save" is likelier an option than "--save-dev" cut. */
    size_t len = strlen(given->names);
    return !given->listed && len > 2 && given->names[1] == '-' &&
           span_starts_with(name, given->names) && (wanted->listed || name.data[len] != '-');
}

static bool is_named(const struct call_option *wanted, const struct call_option *given)
{
    struct span rest = span_of(wanted->names);
    for (struct span name; span_next(&rest, wanted->listed ? ',' : '\0', &name);)
        if (names_alike(wanted, name, given))
            return true;
    return false;
}

static bool has_value(const struct call_option *given, const char *pattern)
{
    return given->value && (strpbrk(given->value, HOLES) ||
                            glob_text_matches(span_of(pattern), span_of(given->value)));
}

/* In this order, each is a better match. */
enum match_quality { FOUND_NOTHING, FOUND_NAME, FOUND_VALUE };

static enum match_quality find(const struct call_option *wanted, const struct call_options *given)
{
    enum match_quality found = FOUND_NOTHING;
    for (size_t i = 0; i < given->option_count && found < FOUND_VALUE; i++) {
        const struct call_option *option = &given->options[i];
        if (option->global != wanted->global || (!option->any && !is_named(wanted, option)))
            continue;
        bool is_off = option->value && !option->next && strcmp(option->value, "false") == 0;
        if (wanted->value && (option->any || has_value(option, wanted->value)))
            found = FOUND_VALUE;
        else if (!is_off)
            found = FOUND_NAME;
    }
    return found;
}

/* A star before "--" is a word of its own, as in "git push*--force". False if there is no sense. */
static bool split(const char *pattern, struct words *out, bool *is_open)
{
    struct span rest = span_of(pattern);
    for (struct span piece; span_next(&rest, ' ', &piece);) {
        const char *joint = memmem(piece.data, piece.len, "*--", strlen("*--"));
        if (joint) {
            size_t len = (size_t)(joint + 1 - piece.data);
            *APPEND(out->items, out->count) = (struct word){.text = xstrndup(piece.data, len)};
            piece = (struct span){joint + 1, piece.len - len};
        }
        char *text = span_dup(piece);
        *APPEND(out->items, out->count) = (struct word){.text = text};
        char *star = text + strcspn(text, "*=");
        if (text[0] != '-' || *star != '*')
            continue;
        if (star[1] || star[-1] == '-')
            return false;
        *is_open = true;
        *star = text[1] == '-' ? '*' : '\0';
    }
    return true;
}

/* A pattern such as "env" or "git stash" means just that, and not "git stash -u". */
static bool is_bare(const char *pattern)
{
    return pattern[0] != '-' && !pattern[strspn(pattern, "abcdefghijklmnopqrstuvwxyz-")];
}

static bool has_hole(const struct call_options *given)
{
    for (size_t i = 0; i < given->operand_count; i++)
        if (!given->operands[i].optional && strpbrk(given->operands[i].text, HOLES))
            return true;
    return false;
}

bool option_match(const struct call_options *given, const char *pattern, struct buf *operands)
{
    CLEANUP(words_done) struct words words = {0};
    bool is_open = false; /* a star in an option may stand for further words too */
    if (is_bare(pattern) || !split(pattern, &words, &is_open))
        return false;
    CLEANUP(options_done) struct call_options wanted = {0};
    options_read_like(given, words.items, words.count, &wanted);
    /* Or a deny on one file, as in "rm notes", would hold back `rm -- "$f"`. */
    if (wanted.option_count == 0 && !strchr(pattern, '*') && has_hole(given))
        return false;

    for (size_t i = 0; i < wanted.option_count; i++) {
        const struct call_option *option = &wanted.options[i];
        bool needs_value = option->value && strcmp(option->value, "*") != 0;
        enum match_quality found = find(option, given);
        if (found < (needs_value && !option->next ? FOUND_VALUE : FOUND_NAME))
            return false;
        if (option->next && needs_value && found == FOUND_VALUE)
            wanted.operands[option->next - 1].text[0] = '\0';
        is_open |= option->value && text_ends_with(option->value, "*") &&
                   (!option->next || (needs_value && found == FOUND_VALUE));
    }
    for (size_t i = 0; i < wanted.operand_count; i++) {
        const char *text = wanted.operands[i].text;
        if (text[0] && (strcmp(text, "*") != 0 || !text_ends_with(buf_text(operands), "*")))
            buf_printf(operands, " %s", text);
    }
    if (is_open && !text_ends_with(buf_text(operands), "*"))
        buf_add_text(operands, " *");
    return true;
}
