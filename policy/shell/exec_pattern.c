#include "policy/shell/exec_pattern.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/shell/line.h"

/* Whether a word starts with one of the bytes. "2>" counts as ">". */
static bool has_word(const char *pattern, const char *bytes)
{
    for (const char *found = pattern; (found = strpbrk(found, bytes)); found++)
        if (found == pattern || strchr(" *", found[-1]) || (found[-1] == '2' && *found == '>'))
            return true;
    return false;
}

static const char *find_fault(const char *pattern)
{
    if (has_word(pattern, "<>"))
        return "a redirect is no part of a command; name its file in a read: or write: rule";
    if (has_word(pattern, "|&") || (strstr(pattern, "; ") && !strstr(pattern, " -exec")))
        return "each command of a line is judged alone; give each a rule of its own";
    if (strstr(pattern, "$(") || has_word(pattern, "$`"))
        return "a command is judged with a hole for each expansion; write * in its place";
    if (has_word(pattern, "\"'"))
        return "a command is judged without its quotes; leave them out";
    return NULL;
}

char *exec_pattern_warning(enum effect effect, const char *pattern)
{
    pattern += strspn(pattern, " ");
    const char *fault = find_fault(pattern);
    if (fault)
        return xasprintf("%s exec:%.200s matches only arguments that hold those very characters, "
                         "since %s",
                         effect_name(effect), pattern, fault);
    CLEANUP(string_free) char *program = xstrndup(pattern, strcspn(pattern, " "));
    if (effect != EFFECT_ALLOW || !line_never_understands(program))
        return NULL;
    return xasprintf("allow exec:%.200s gives nothing, since a line with %s is never understood, "
                     "and only exec:* allows that",
                     pattern, program);
}
