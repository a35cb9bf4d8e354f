/*
 * The jail as the first process of a finished sandbox. It starts the command, reaps orphans, and
 * keeps the term by its own clock, so a stalled executor cannot prolong a run.
 */
#pragma once

#include <sys/types.h>

#include "jail/jail.h"

struct init {
    struct jail *jail;
    int signals;
    pid_t command; /* in a session, the launcher */
    int launcher;  /* the channel to it, or -1 */
    int status;    /* as from waitpid */
    bool frozen;
    bool overdue;
    bool exited; /* the command has */
    bool is_childless;
    bool done;
};

/* Before the command starts. The caller then sets `command`, and in a session `launcher`. */
MUST_USE int init_begin(struct jail *jail, struct init *out, struct error *err);

/* Once it has: says so, and closes what only its start needed. */
void init_tell_started(struct jail *jail);

/* Returns when the command has exited, no child is left, or the tree is to be ended. */
void init_watch(struct init *init);

/* Returns with every other process dead. */
void init_end_tree(const struct init *init);

MUST_USE struct jail_message init_describe_end(const struct init *init);
