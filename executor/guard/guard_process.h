/* The guard's own process, for the backends whose sandbox is made of mounts. */
#pragma once

#include "executor/backends/sandbox.h"
#include "executor/workspace/inherit/overlay_mounts.h"

/* Borrowed. */
struct guard_process {
    const struct sandbox *sandbox;
    const struct manifest *manifest;
    const struct overlay_mounts *overlay_mounts;
    const char *state;                       /* the worktree's state directory */
    const struct change_judge *change_judge; /* NULL if no file is trapped */
    int channel;        /* to the supervisor, whose end closes when the run is over */
    int connections;    /* to egress, or -1 */
    bool walls_sockets; /* Landlock cannot keep the command from the host's */
};

/* In a child of the supervisor. */
_Noreturn void guard_process_main(const struct guard_process *process);
