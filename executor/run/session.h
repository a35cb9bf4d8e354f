/*
 * Where the stages differ in a session. Its own run goes through them with no command, and serves
 * those that come. A command's run enters the session's sandbox, if that fits its own plan.
 */
#pragma once

#include "executor/run/launch.h"

/* After the verify stage: settles the session's name, and where a command with --keep-cd starts. */
MUST_USE int run_session_recall(struct order *order, const struct outer_run *outer,
                                const struct verified *verified, struct error *err);

/* After the manifest stage of a session's own run. */
MUST_USE int run_session_open(const struct order *order, const struct outer_run *outer,
                              const struct verified *verified, const struct admitted *admitted,
                              struct prepared *prepared, struct error *err);

/* A command on its way into a session. Borrowed. */
struct entrant {
    const struct order *order;
    const struct outer_run *outer;
    struct caller *caller;
    const struct verified *verified;
    const struct admitted *admitted;
    supervisor_spawner *spawn;
    struct prepared *prepared;
};

/* For the admit stage: opens the worktree, if the command's session is up and has it open too. */
struct head_start run_session_head_start(struct entrant *entrant);

/*
 * In place of the manifest stage, for a command. Also returns 0 if the run is ended meanwhile,
 * which the launch stage then finds.
 */
MUST_USE int run_session_enter(struct entrant *entrant, struct error *err);

/* Once a command with --keep-cd has ended, or has failed to start. */
void run_session_remember(const struct order *order, const struct caller *caller,
                          const struct prepared *prepared, const struct launched *launched);
