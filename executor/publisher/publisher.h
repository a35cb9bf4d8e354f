/*
 * Publishing a run's commits on its token's rights: in a child process while the command runs, so
 * that supervision never waits for git, and once more when it has ended.
 */
#pragma once

#include "executor/protocol/caller.h"
#include "executor/publisher/attempt.h"

struct publisher;

/* After worktree_enter. `caller` is the one that gets the worktree's notices. */
MUST_USE struct publisher *publisher_new(const struct publish_setting *setting,
                                         struct caller *caller);

/* Starts a child if there is work for one. Gives the time at which to call again. Accepts NULL. */
int64_t publisher_tick(struct publisher *publisher);

/* publisher_tick looks for work at once, and only this often in all. Accepts NULL. */
void publisher_limit_looks(struct publisher *publisher, int64_t count);

/* publish_precheck, for an inquiry_setting. */
MUST_USE int publisher_precheck(const void *publisher, const json_t *question, json_t **out,
                                struct denials *denials, struct error *err);

/* Leaves alone the commits that are there now, which a session's command has dealt with. */
void publisher_skip(struct publisher *publisher);

/* Readable when publisher_collect will not wait, or -1. Accepts NULL. */
int publisher_fd(const struct publisher *publisher);
void publisher_collect(struct publisher *publisher);

/*
 * Publishes what is left, or only reports that it is kept. *out tells of the whole run. True if
 * commits that this run made stay unpublished.
 */
MUST_USE bool publisher_finish(struct publisher *publisher, bool may_publish,
                               struct publication *out, struct denials *denials);

void publisher_free(struct publisher **publisher);
