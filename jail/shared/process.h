/* Changes to the calling process that the jail makes, and that the executor's own children need. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/strings.h"

/* For filters: where an argument's low half is. */
#define TRAP_LOW_WORD (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 4 : 0)

/* In a new user namespace: makes mount and IPC namespaces, and perhaps a network with a loopback.
 */
MUST_USE int process_unshare(bool new_network, struct error *err);

/* Moves into the control groups with these directories. */
MUST_USE int process_join_cgroups(const struct strings *groups, struct error *err);

/* For good, and so that no program gets one back. */
MUST_USE int process_drop_capabilities(struct error *err);

/* Installs `filter`, an array of struct sock_filter. Gives the descriptor that hears calls, or -1.
 */
MUST_USE int process_set_trap(struct span filter, struct error *err);

/*
 * Enforces Landlock `rules` that hold signals back, proves that they do, and adopts orphans. After
 * that, kill(-1) reaches only the processes that this one starts.
 */
MUST_USE int process_enter_domain(int rules, struct error *err);

/* Opens a new terminal, and makes it the one that controls this process's session. */
MUST_USE int process_make_terminal(int *master, int *slave, struct error *err);

/* Gives `terminal` the modes and size of the first of `stdio` that is a terminal. */
MUST_USE int process_imitate_terminal(int terminal, const int stdio[3], struct error *err);

/*
 * If any of 0 to 2 is a terminal, opens a new one like it, makes that the session's, and puts it in
 * their place: the command never holds the caller's terminal. Otherwise it does nothing.
 */
MUST_USE int process_open_terminal(int *master, int *slave, struct error *err);

/* The highest oom_score_adj. */
#define PROCESS_FIRST_TO_GO "1000"

/*
 * When memory runs out, the kernel is to kill this process and its descendants before any other.
 * Where the jail gets a /proc that it cannot write, its starter must have done this.
 */
void process_yield_memory(void);
