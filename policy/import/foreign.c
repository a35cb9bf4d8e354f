#include "policy/import/foreign.h"

#include <string.h>

#include "base/alloc.h"
#include "policy/pattern/glob.h"
#include "policy/pattern/name.h"
#include "policy/pattern/pattern.h"
#include "policy/pattern/readings.h"

void foreign_drop(const struct foreign *rule, const char *why)
{
    draft_report(rule->draft, OUTCOME_DROPPED, rule->text, why);
}

void foreign_note(const struct foreign *rule, const char *message)
{
    draft_report(rule->draft, OUTCOME_NOTE, rule->text, message);
}

/* The pattern as a policy takes it, or NULL. */
static char *well_formed(const struct foreign *rule, enum action action, const char *pattern,
                         struct error *err)
{
    CLEANUP(string_free) char *normal = NULL;
    CLEANUP(strings_done) struct strings readings = {0};
    if (pattern_normalize(action, pattern, &normal, err) < 0 ||
        readings_add(action, NULL, rule->effect, normal, &readings, err) < 0)
        return NULL;
    return TAKE(normal);
}

/* A star in place of each byte that may be at fault, and of the end of a pattern that is long. */
static char *loosened(enum action action, const char *pattern)
{
    struct buf loose = {0};
    for (const char *at = pattern; *at && loose.len < GLOB_MAX_BYTES / 2; at++) {
        bool is_plain =
            strchr(NAME_ALNUM "/~._-", *at) || (action == ACTION_EXEC && strchr(" =,+", *at));
        bool is_segment = at[0] == '*' && at > pattern && at[-1] == '*';
        if (is_plain || is_segment)
            buf_add_char(&loose, *at);
        else if (loose.len == 0 || loose.data[loose.len - 1] != '*')
            buf_add_char(&loose, '*');
    }
    if (loose.len >= GLOB_MAX_BYTES / 2 && loose.data[loose.len - 1] != '*')
        buf_add_char(&loose, '*');
    return buf_take(&loose);
}

static void keep(const struct foreign *rule, enum action action, const char *normal, bool broadened)
{
    if (rule->ranking && rule->ranking->action == action)
        ranking_add(rule->ranking, rule->draft,
                    (struct clause){rule->priority, rule->effect, normal, rule->text, rule->reason,
                                    .broadened = broadened});
    else
        draft_add(rule->draft, rule->effect, action, normal, rule->reason);
}

void foreign_inexact(const struct foreign *rule, enum action action, const char *broader,
                     const char *why)
{
    if (rule->effect == EFFECT_ALLOW) {
        foreign_drop(rule, why);
        return;
    }
    struct error malformed;
    CLEANUP(string_free) char *normal = well_formed(rule, action, broader, &malformed);
    if (!normal && action != ACTION_NET) {
        struct error still;
        CLEANUP(string_free) char *loose = loosened(action, broader);
        normal = loose[strspn(loose, "*/ ")] ? well_formed(rule, action, loose, &still) : NULL;
    }
    if (!normal) {
        error_format_context(&malformed, "it names nothing that a request could");
        foreign_drop(rule, malformed.message);
        return;
    }
    keep(rule, action, normal, true);
    CLEANUP(string_free)
    char *right =
        xasprintf("%s %s:%s", effect_name(rule->effect), action_name(action, NULL), normal);
    draft_report_broadened(rule->draft, rule->text, why, right);
}

void foreign_carry(const struct foreign *rule, enum action action, const char *pattern)
{
    struct error malformed;
    CLEANUP(string_free) char *normal = well_formed(rule, action, pattern, &malformed);
    if (rule->inexact || !normal)
        foreign_inexact(rule, action, pattern, rule->inexact ? rule->inexact : malformed.message);
    else
        keep(rule, action, normal, false);
}

void foreign_tool(const struct foreign *rule, const char *name)
{
    const struct import_request *request = rule->draft->request;
    if (!request->is_judged_otherwise || !request->is_judged_otherwise(request->tool, name))
        foreign_carry(rule, ACTION_TOOL, name);
    else
        foreign_drop(rule, "Writ judges this tool by what it touches, if anything, so no rule on "
                           "its name could match");
}
