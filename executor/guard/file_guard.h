/*
 * The file guard, as the supervisor holds it. It is a process that alone reads the sandbox's
 * listener: it judges and makes each change to a file, and passes connections on to egress. It
 * starts with the command's first such call, or soon after the launch. Nothing here waits for it,
 * and while it does not answer, no file changes. Each call but the first accepts NULL.
 */
#pragma once

#include "executor/backends/sandbox.h"
#include "executor/lease/asks.h"
#include "executor/manifest/plan.h"
#include "executor/protocol/denials.h"
#include "executor/workspace/inherit/overlay_mounts.h"
#include "executor/workspace/origins/origins.h"

/* Borrowed, for as long as the guard lasts. */
struct file_guard_setting {
    struct origins *origins;
    struct plan *plan;
    struct lease *lease;
    const struct caller *caller;
    const struct backend *backend;
    const struct overlay_mounts *overlay_mounts;
    bool judges; /* otherwise it only passes connections on */
    bool traces;
};

struct file_guard;

/* Gives the plan's manifest its filter, so egress must be settled. *out needs file_guard_free. */
MUST_USE int file_guard_new(const struct file_guard_setting *setting, struct file_guard **out,
                            struct error *err);

/* Sets what a backend needs of it. */
void file_guard_equip(struct file_guard *guard, struct sandbox_spec *spec);

/* Where egress reads each `struct trapped`, or -1. The guard keeps it open. */
int file_guard_connections(const struct file_guard *guard);

/* Once the command has started. `asks` must last until the sandbox has ended. */
void file_guard_attach(struct file_guard *guard, const struct sandbox *sandbox, struct asks *asks);

/* Starts the process if it is due. Gives the time at which to call again. */
int64_t file_guard_tick(struct file_guard *guard);

/* What to poll for file_guard_serve, or -1. */
int file_guard_fd(const struct file_guard *guard);

void file_guard_serve(struct file_guard *guard, struct denials *denials);

/* After the grant has changed. */
void file_guard_follow(struct file_guard *guard);

/* How far the guard has come with a session's rounds. */
struct guard_rounds {
    int64_t ordered;
    int64_t done;
    int64_t last_saved; /* the last in which it saved notes */
    char *needless;     /* a file that is covered, and no longer a secret; or NULL */
};

/*
 * As a session's command starts or ends: has the guard cover new secrets, save its notes, and keep
 * files in this undo set from now on. `of_plan` is NULL at an end, and else what the command's plan
 * has found: {staged, hidden, links}. Gives the round's number, or 0 if there is nothing to wait
 * for.
 */
int64_t file_guard_start_round(struct file_guard *guard, const char *undo_set, json_t *of_plan);
struct guard_rounds file_guard_rounds(const struct file_guard *guard);

/* Has the guard send the worktree's outline to this socket, if it has one. */
void file_guard_order_outline(struct file_guard *guard, int socket);

/* Whether it has died or missed an order, so that the run must end. */
bool file_guard_has_failed(const struct file_guard *guard);

/* Once the command is dead: lets the guard save its notes, within a few seconds. */
void file_guard_finish(struct file_guard *guard, struct denials *denials);

/* Before the caller goes on: waits, at most a few ms, until a new edit is told from the run's. */
void file_guard_settle(const struct file_guard *guard);

void file_guard_free(struct file_guard **guard);
