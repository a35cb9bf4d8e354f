/* The actions that a right can name, and the effects that a rule can have. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"
#include <string.h>

#include "base/error.h"

/* From the strictest up, so that zero denies and the lesser of two is the stricter. */
enum effect { EFFECT_DENY, EFFECT_ASK, EFFECT_ALLOW };

enum action {
    ACTION_EXEC,
    ACTION_READ,
    ACTION_WRITE,
    ACTION_COMMIT,
    ACTION_BRANCH,
    ACTION_WORKTREE,
    ACTION_NET,
    ACTION_LISTEN,
    ACTION_ENV,
    ACTION_TEAM,
    ACTION_SANDBOX,
    ACTION_SECRET,
    ACTION_TOOL,
    ACTION_DELEGATE,
    ACTION_FORCE,
    ACTION_ADMIN,
    ACTION_APPLICATION, /* any name with a dot; that name travels beside it as `application` */
};

/* How an action's patterns are read. */
enum syntax { SYNTAX_TEXT, SYNTAX_PATH, SYNTAX_COMMAND, SYNTAX_HOST, SYNTAX_ROUTE };
#define SYNTAX_COUNT (SYNTAX_ROUTE + 1)

/* "deny", "ask" or "allow". */
const char *effect_name(enum effect effect);
MUST_USE int effect_parse(const char *name, enum effect *out, struct error *err);

/* `application` for ACTION_APPLICATION; it is ignored, and may be NULL, for the others. */
const char *action_name(enum action action, const char *application);

/* An unknown name is ERR_USAGE, with a list of the actions. */
MUST_USE int action_parse(const char *name, enum action *out, struct error *err);

/*
 * The action for a name that an application chose: itself if it is like "db.query", else "app."
 * and the name, percent-encoded. No rule can name one that is empty or too long.
 */
MUST_USE char *action_of_application(const char *name);

/* Whether two actions, each with its `application`, are the same. */
static inline bool action_equals(enum action left, const char *left_application, enum action right,
                                 const char *right_application)
{
    return left == right &&
           (left != ACTION_APPLICATION || strcmp(left_application, right_application) == 0);
}

static inline bool action_is_file_access(enum action action)
{
    return action == ACTION_READ || action == ACTION_WRITE;
}

enum syntax action_syntax(enum action action);

/* Every resource of an action that has only a few, ending in NULL. NULL for the others. */
const char *const *action_choices(enum action action);
