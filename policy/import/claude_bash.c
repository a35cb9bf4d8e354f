#include "policy/import/claude_bash.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/compare.h"
#include "policy/glob.h"
#include "policy/pattern.h"

/* Claude Code matches the line's text and Writ each command's words, which have none of these. */
#define SHELL_SYNTAX "|&;<>()$`'\"\\\n\t"

/* What starts other commands or deletes, and which no wildcard approves there. */
static const char *const exceptions[] = {"find *-exec*", "find *-ok*", "find *-delete*",
                                         "watch *",      "setsid *",   "flock *"};

static void add_exceptions(const struct foreign *rule, const char *pattern, enum effect unapproved)
{
    struct error malformed;
    CLEANUP(string_free) char *normal = NULL;
    if (!strchr(pattern, '*') || pattern_normalize(ACTION_EXEC, pattern, &normal, &malformed) < 0 ||
        strcmp(normal, "*") == 0)
        return;
    size_t budget = COMPARE_BUDGET;
    struct comparison comparison = {.action = ACTION_EXEC, .budget = &budget};
    for (size_t i = 0; i < COUNT(exceptions); i++) {
        CLEANUP(buf_done) struct buf example = {0};
        if (compare_overlap(&comparison, normal, exceptions[i], &example) != FINDING_NONE)
            draft_add(rule->draft, unapproved, ACTION_EXEC, exceptions[i],
                      "no wildcard approves this in Claude Code");
    }
}

/* Such a word is grammar, so no command that Writ judges starts with it. */
static bool starts_with_keyword(const char *pattern)
{
    static const char *const keywords[] = {"!",  "{",      "case",  "for",  "function",
                                           "if", "select", "until", "while"};
    struct span word = {pattern, strcspn(pattern, " *")};
    for (size_t i = 0; i < COUNT(keywords); i++)
        if (span_equals(word, keywords[i]))
            return true;
    return false;
}

/* Every part of a line must pass, so holding back the first that has a name holds back the line. */
static char *broader_than(const char *line)
{
    const char *start = line;
    for (size_t blank; strchr("|&;(", start[blank = strspn(start, "* ")]) && start[blank];)
        start += blank + 1;
    start += strspn(start, " ");
    size_t len = strcspn(start, SHELL_SYNTAX);
    len = len < GLOB_MAX_BYTES / 2 ? len : GLOB_MAX_BYTES / 2;
    if (start[len] && strchr("<>", start[len])) /* the 2 of 2>&1 is no word */
        while (len > 0 && strchr("0123456789", start[len - 1]))
            len--;
    bool whole_word = !start[len] || strchr("|&;)", start[len]);
    return xasprintf("%s%.*s%s", start[0] == '@' ? "\\" : "", (int)len, start,
                     len > 0 && start[len - 1] == '*' ? ""
                     : whole_word                     ? " *"
                                                      : "*");
}

void claude_add_bash(const struct foreign *rule, const char *pattern, enum effect unapproved)
{
    bool prefix = text_ends_with(pattern, ":*");
    CLEANUP(string_free)
    char *line =
        xasprintf("%.*s%s", (int)strlen(pattern) - (prefix ? 2 : 0), pattern, prefix ? " *" : "");
    if (strcmp(pattern, ":*") == 0) {
        foreign_inexact(rule, ACTION_EXEC, "*", "it has no command before :*");
    } else if (strpbrk(line, SHELL_SYNTAX) || strlen(line) >= GLOB_MAX_BYTES) {
        CLEANUP(string_free) char *broader = broader_than(line);
        foreign_inexact(rule, ACTION_EXEC, starts_with_keyword(broader) ? "*" : broader,
                        strpbrk(line, SHELL_SYNTAX)
                            ? "a pattern names one command's words, with no quotes or shell syntax"
                            : "it is too long for a pattern");
    } else if (starts_with_keyword(line)) {
        foreign_inexact(rule, ACTION_EXEC, "*", "a pattern names a command, not a shell keyword");
    } else {
        CLEANUP(string_free) char *escaped = xasprintf("%s%s", line[0] == '@' ? "\\" : "", line);
        foreign_carry(rule, ACTION_EXEC, escaped);
        if (rule->effect == EFFECT_ALLOW && unapproved != EFFECT_ALLOW)
            add_exceptions(rule, escaped, unapproved);
    }
}
