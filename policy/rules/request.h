/* One thing that a bearer wants to do, parsed once from untrusted text. */
#pragma once

#include "base/json.h"
#include "policy/pattern/action.h"
#include "policy/pattern/command.h"

#define COMMAND_MAX_BYTES (256 << 10)
#define REQUEST_MAX_BYTES 4096 /* of any other resource */

/* What paths are spelled against. Each is absolute and normal, or NULL if it is unknown. */
struct anchors {
    const char *root; /* of the worktree */
    const char *home; /* the token's `home` claim */
};

/* Where a command would run. */
struct site {
    struct anchors anchors;
    const char *directory; /* absolute; NULL for the worktree's root */
    bool sandboxed;        /* redirects that only a sandbox can judge are left to it */
    bool unconfined;       /* though `sandboxed`, its backend is one that holds nothing */
};

enum path_space { PATH_RELATIVE, PATH_HOME, PATH_ABSOLUTE };
#define PATH_SPACES (PATH_ABSOLUTE + 1)

/* The zero value is safe to pass to request_done. */
struct request {
    enum action action;
    char *application;
    char *resource;           /* in normal form; for a command, as a person would type it */
    char *paths[PATH_SPACES]; /* "src/a", "~/repo/src/a", "/home/me/repo/src/a"; each may be NULL */
    struct command command;   /* of a part */
    bool unplaced;            /* a redirect whose path only the running shell knows */
    bool not_personal;        /* the file is known not to be a personal one */
    bool not_obeyed;          /* the path is known to be spared by SET_OBEYED_FILES */
    const json_t *attributes; /* for `when`, or NULL; chain_decide lends the chain's */
    const char *repo;         /* for a rule's `repos`, or NULL; lent likewise */

    /* What a line comes down to: its simple commands and redirects. Each can be decided alone. */
    struct request *parts;
    size_t part_count;
    bool implied; /* a part that needs no allow, though asks and denies apply */
};

/*
 * For ACTION_EXEC, `resource` is a shell line. A path gets every spelling that `anchors` (which may
 * be NULL) can give it, and a leading "~" is the home; a path to commit is only ever relative. No
 * link is resolved.
 * Fails with ERR_USAGE or ERR_TOO_LARGE, and then leaves *out alone.
 */
MUST_USE int request_make(enum action action, const char *resource, const struct anchors *anchors,
                          struct request *out, struct error *err);

/* The same from an action's name, which may be an application's. */
MUST_USE int request_parse(const char *action, const char *resource, const struct anchors *anchors,
                           struct request *out, struct error *err);

/* ACTION_EXEC of a shell line. */
MUST_USE int request_from_line(const char *line, const struct site *site, struct request *out,
                               struct error *err);

/* ACTION_EXEC of a program with its arguments, which no shell reads. */
MUST_USE int request_from_argv(const struct strings *argv, const struct site *site,
                               struct request *out, struct error *err);

void request_done(struct request *request);
