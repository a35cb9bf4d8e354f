/*
 * The setup that a Go repository has if writ.json gives it none. It compiles the main checkout's
 * commit with the default preset, and workers get only the build cache. It is no more than a saving
 * of time, so nothing here fails.
 */
#pragma once

#include "git/worktree.h"
#include "project/project.h"

/* Compiles and vets a module with its tests, and runs none. It goes on past what does not build. */
#define WARM_UP_MODULE(go)                                                        \
    "{ " go " list -e -deps -test -export ./... && { " go " test -count=1 -exec " \
    "'/bin/sh -c :' ./... || :; }; } >/dev/null"

/* What has been compiled by then is kept. */
#define WARM_UP_MAX_S 300

#define WARM_UP_TITLE "compiling once for Go's build cache"

/* For the cause, and a worktree's name. */
#define WARM_UP_FAILED \
    "work goes on without a full build cache for Go: %s\n  to try again: writ setup %s --again"

struct warm_up {
    char *command; /* a shell line */
    char *key;     /* of its result */
};

/* False if the repository has none, or there is no Go on PATH. *out starts as zero. */
bool warm_up_find(const struct project *project, const struct worktree *worktree,
                  struct warm_up *out);

/* Has the worktree take the result. False if there is none. */
bool warm_up_take(const struct warm_up *warm_up, struct worktree *worktree, const char *writ_home);

/* Whether it is a linked worktree that has neither had a result nor waited for one. */
bool warm_up_is_due(const struct worktree *worktree);

/* Notes that it has waited, and has the next warm_up_take look for the newest result. */
void warm_up_note_wait(const struct worktree *worktree);

/* Whether a shell line, or a command's word, names a program that is likely to compile. */
bool warm_up_serves(const char *text);

void warm_up_done(struct warm_up *warm_up);
