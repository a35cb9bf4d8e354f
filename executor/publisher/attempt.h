/* One try at publishing, on a fresh decision. The caller owns what each call gives. */
#pragma once

#include "executor/lease/lease.h"
#include "executor/protocol/denials.h"
#include "executor/protocol/publication.h"
#include "git/publish/publish.h"
#include "policy/decide/path_judge.h"

/* Borrowed. */
struct publish_setting {
    struct worktree *worktree;
    struct lease *lease;
    const char *home;
    const char *writ_home;
    const struct path_judge *first_judge; /* the plan's, which knows where links lead */
};

/* `side` is NULL for the worktree's own branch. A refusal adds its causes to `denials`. */
MUST_USE struct publication publish_attempt(const struct publish_setting *setting,
                                            const struct side_branch *side,
                                            struct denials *denials);

/*
 * Answers the untrusted "commit" question of gateway/inquiry.h with the same judge, in a child that
 * has closed its descriptors. A refusal adds its causes to `denials`.
 */
MUST_USE int publish_precheck(const struct publish_setting *setting, const json_t *question,
                              json_t **out, struct denials *denials, struct error *err);

MUST_USE struct publication publish_attempt_failed(const struct error *cause);

/* For the work of a run that Writ stopped. */
MUST_USE struct publication publish_attempt_withheld(const char *tip);
