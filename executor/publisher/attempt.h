/* One try at publishing, on a fresh decision. The caller owns what each call gives. */
#pragma once

#include "executor/lease/lease.h"
#include "executor/protocol/denials.h"
#include "executor/protocol/publication.h"
#include "git/worktree.h"
#include "policy/decide/path_judge.h"

/* Borrowed. */
struct publish_setting {
    struct worktree *worktree;
    struct lease *lease;
    const char *home;
    const char *writ_home;
    const struct path_judge *first_judge; /* the plan's, which knows where links lead */
};

/* A refusal adds its causes to `denials`. */
MUST_USE struct publication publish_attempt(const struct publish_setting *setting,
                                            struct denials *denials);

MUST_USE struct publication publish_attempt_failed(const struct error *cause);

/* For the work of a run that Writ stopped. */
MUST_USE struct publication publish_attempt_withheld(const char *tip);
