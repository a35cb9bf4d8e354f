/*
 * Publishing a run's commits on its token's rights: in a child process while the command runs, so
 * that supervision never waits for git, and once more when it has ended.
 */
#pragma once

#include "git/publish/publish.h"

struct run;

/* The zero value is that of a run without a private git directory. */
struct publisher {
    bool active;
    char *inherited_tip; /* unpublished before this run began */
    char *tried_tip;
    int64_t tried_version;
    int64_t next_look_ms;
    pid_t child;
    int channel; /* from the child, if there is one */
    char *last_notice;
    json_t *published; /* the successes so far, as one */
};

/* After worktree_enter. */
void publisher_begin(struct run *run);

/* Starts a child if there is work for one. Gives the time at which to call again. */
int64_t publisher_tick(struct run *run);

/* Readable when publisher_collect will not wait, or -1. */
int publisher_fd(const struct publisher *publisher);
void publisher_collect(struct run *run);

/* Publishes what is left, or only reports that it is kept. May change the run's exit status. */
void publisher_finish(struct run *run, bool may_publish);

void publisher_done(struct publisher *publisher);
