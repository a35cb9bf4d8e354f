#include "policy/pattern/name.h"

#include <stdbool.h>
#include <string.h>
#include <strings.h>

#define ACTOR_PUNCTUATION ".-@:+"
#define SUBJECT_PUNCTUATION "|/=#%"
#define SECRET_MAX_BYTES 32

static bool has_length(const char *name)
{
    return name[0] && strlen(name) <= NAME_MAX_BYTES;
}

static int check_actor(const char *name, const char *alphabet, struct error *err)
{
    if (!has_length(name) || strchr(ACTOR_PUNCTUATION, name[0]) || name[strspn(name, alphabet)])
        return error_set(err, ERR_USAGE,
                         "\"%.140s\" is not an actor's name: use up to %d letters, digits and "
                         "_" ACTOR_PUNCTUATION ", and start with a letter or a digit",
                         name, NAME_MAX_BYTES);
    if (strcasecmp(name, ACTOR_SYSTEM) == 0)
        return error_set(err, ERR_USAGE,
                         "\"" ACTOR_SYSTEM "\" is the server's own actor, which no token, rule or "
                         "request can name; choose another name");
    return 0;
}

int name_check_actor(const char *name, struct error *err)
{
    return check_actor(name, NAME_ALNUM "_" ACTOR_PUNCTUATION, err);
}

int name_check_actor_pattern(const char *pattern, struct error *err)
{
    return check_actor(pattern, NAME_ALNUM "_*" ACTOR_PUNCTUATION, err);
}

int name_check_subject_pattern(const char *pattern, struct error *err)
{
    if (check_actor(pattern, NAME_ALNUM "_*" ACTOR_PUNCTUATION SUBJECT_PUNCTUATION, err) < 0)
        return strcasecmp(pattern, ACTOR_SYSTEM) == 0
                   ? -1
                   : error_set(err, ERR_USAGE,
                               "%s; a rule's may also hold * and %s, and `when` can compare any "
                               "subject.id",
                               err->message, SUBJECT_PUNCTUATION);
    return 0;
}

static int check_segment(const char *kind, const char *name, struct error *err)
{
    bool safe = has_length(name) && !strchr(".-@ ", name[0]) && !strpbrk(name, "/\\*?");
    for (const char *byte = name; safe && *byte; byte++)
        safe = (unsigned char)*byte >= ' ' && *byte != '\x7f';
    if (!safe || name[strlen(name) - 1] == ' ')
        return error_set(err, ERR_USAGE,
                         "\"%.140s\" is not a %s's name: use one file name of up to %d bytes, "
                         "without / \\ * or ?, that does not start with . - or @",
                         name, kind, NAME_MAX_BYTES);
    return 0;
}

int name_check_worktree(const char *name, struct error *err)
{
    return strcmp(name, ".") == 0 ? 0 : check_segment("worktree", name, err);
}

int name_check_team(const char *name, struct error *err)
{
    return check_segment("team", name, err);
}

int name_check_session(const char *name, struct error *err)
{
    return check_segment("session", name, err);
}

int name_check_secret(const char *name, struct error *err)
{
    if (name[0] < 'a' || name[0] > 'z' || strlen(name) > SECRET_MAX_BYTES ||
        name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")])
        return error_set(err, ERR_USAGE,
                         "a secret's name is up to %d lower-case letters, digits and dashes, and "
                         "starts with a letter",
                         SECRET_MAX_BYTES);
    return 0;
}

int name_check_set(const char *name, struct error *err)
{
    if (!has_length(name) || name[strspn(name, NAME_ALNUM "._-")])
        return error_set(err, ERR_USAGE,
                         "\"%.140s\" is not a set's name: use up to %d letters, digits and ._- "
                         "(write \\@ for a pattern that starts with a real @)",
                         name, NAME_MAX_BYTES);
    return 0;
}
