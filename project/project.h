/*
 * A repository's writ.json. Whoever wrote the repository wrote the file, so it can take rights away
 * at once, and does all else only after the user has trusted its content.
 */
#pragma once

#include "base/json.h"

#define PROJECT_FILE "writ.json"
#define PROJECT_MAX_BYTES 65536
#define PROJECT_MAX_PATHS 64 /* in "share", and in "inputs" */

enum project_trust {
    PROJECT_ABSENT,
    PROJECT_UNTRUSTED,
    PROJECT_CHANGED, /* untrusted, where another content was trusted */
    PROJECT_TRUSTED,
};

struct project_setup {
    char *command; /* a shell line, or NULL if there is no setup */
    struct strings allow;
    struct strings inputs;
};

/*
 * Rights are valid, and as they were written. `share` and `inputs` are relative patterns in the
 * normal form of policy/pattern/glob.h. The zero value is a repository with no file.
 */
struct project {
    enum project_trust trust;
    bool withholds; /* it has more than denies, and that is left out for lack of trust */
    bool withholds_check;
    struct project_setup setup;
    char *check; /* a shell line, or NULL */
    struct strings share;
    struct strings env; /* NAME=VALUE */
    struct strings allow;
    struct strings ask;
    struct strings deny;
};

/*
 * `checkout` is the real path of the main checkout, never of a worker's tree. With no file this
 * costs one failed open. Unless the file is trusted, all but `deny` is empty. After a failure the
 * denies are unknown, so the caller must not go on. *out needs project_done either way.
 */
MUST_USE int project_load(const char *checkout, const char *writ_home, struct project *out,
                          struct error *err);

/* Appends the file's bytes. ERR_NOT_FOUND if there is none. A link is refused. */
MUST_USE int project_read(const char *checkout, struct buf *out, struct error *err);

/* All that untrusted `text` says, whatever its trust. `name` is for messages. No I/O. */
MUST_USE int project_parse(const char *name, struct span text, struct project *out,
                           struct error *err);

/* Whether anything in it waits for trust. */
bool project_needs_trust(const struct project *project);

/* A line for the user if something waits for trust, with what to do. Else NULL. */
const char *project_trust_notice(const struct project *project);

/* Sets the field "project" of a request to the server, unless there are no rights to tell of. */
void project_put_rights(const struct project *project, json_t *request);

/* Checks a path as `share` and `inputs` take it, and adds its normal form. */
MUST_USE int project_add_path(const char *text, struct strings *out, struct error *err);

/* Whether `share` or `inputs` names a relative path or a folder above it. Never one in a .git. */
bool project_paths_match(const struct strings *patterns, const char *path);

void project_done(struct project *project);
