/*
 * The warden is init's parent, and this backend's file guard. It does for the command what Landlock
 * cannot express, and refuses what Landlock cannot see. It has no capability, and a Landlock domain
 * of its own around init's.
 *
 * Signals do not leave a domain, so the tree is frozen and ended as in a pid namespace. The warden
 * knows a port, a process and a listener only by number. So a connection that is still being tried
 * can reach a service that starts on the command's former port, a change of priority or limits can
 * hit a process that has just got the pid, and billions of sockets could bring round the number of
 * a host's listener. Telling the command's own listeners needs the socket diagnostics that ss uses.
 * The kernel allows one seccomp listener, so none of this works in a sandbox that has one.
 */
#pragma once

#include "executor/backends/landlock/view.h"
#include "executor/guard/calls/call_context.h"

/* The newest listening sockets that a command can connect to. */
#define WARDEN_MAX_LISTENERS 1024

struct warden {
    const struct view *view;
    pid_t init;
    struct call_context call_context;
    uint64_t listeners[WARDEN_MAX_LISTENERS]; /* inodes */
    size_t listener_count;
};

/* Answers calls until init has ended. `change_judge` may be NULL; `channel` is its, or -1. */
void warden_serve(const struct view *view, int trap, pid_t init,
                  const struct change_judge *change_judge, int channel);
