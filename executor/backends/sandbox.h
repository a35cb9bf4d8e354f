/*
 * A running sandbox, from outside. Its init process, the jail, starts the command and owns the
 * whole process tree, which ends with the command, at its deadline, or when this handle's process
 * dies.
 */
#pragma once

#include "executor/backends/backend.h"
#include "jail/shared/message.h"

struct change_judge;
struct sandbox;

struct sandbox_spec {
    const struct backend *backend;
    const struct manifest *manifest;
    const struct strings *command; /* empty for a session, which sandbox_enter gives commands */
    int stdio[3];                  /* each that is a terminal is replaced by the sandbox's own */
    int network;                   /* another sandbox's network to join, or -1 */
    struct sandbox_term term;
    struct spare_sandbox *spare; /* or NULL; if it still serves, its init is taken */

    /* May be NULL. Called between the last mount and the command, with its root and namespaces. */
    int (*on_pause)(const void *context, int root, int mounts, int network, struct error *err);
    const void *pause_context;

    /*
     * May be NULL. Called if the sandbox has a `trap`, as soon as its descriptors are set. The
     * command's execve may be waiting there, and sandbox_start does not return until it is
     * answered.
     */
    void (*on_trap)(void *context, struct sandbox *sandbox);
    void *context;
    const struct change_judge *change_judge; /* for a backend with a warden of its own; or NULL */
};

/* How the tree ended. */
struct sandbox_end {
    int status;    /* the command's, or 128 plus its signal */
    bool signaled; /* by a signal */
    bool overdue;  /* at term.end_ms */
    bool unheard;  /* its first process did not say so */
    struct sandbox_usage usage;

    /* Only for a session's command. */
    bool left_processes;                  /* until a second SANDBOX_ENDED */
    char directory[JAIL_DIRECTORY_BYTES]; /* its last, or empty */
};

struct sandbox {
    const struct backend *backend;
    pid_t init;
    int channel;  /* readable when sandbox_next has something */
    int terminal; /* the master side of the sandbox's terminal, or -1 */
    int network;  /* for sandbox_spec.network, or -1 */
    int trap;     /* the listener of the manifest's trap_filter, or -1 */
    int root;     /* O_PATH, of its root directory; -1 without a `trap` */
    int mounts;   /* its mount namespace; -1 without a `trap` */
    bool ended;   /* no process of the tree is left */
    struct sandbox_end end;
};

enum sandbox_event {
    SANDBOX_ENDED,
    SANDBOX_STARTED, /* if sandbox_enter has not waited for that */
    SANDBOX_SUSPENDED,
    SANDBOX_FROZEN,
    SANDBOX_THAWED,
};

/*
 * Returns once the command has been executed. If it could not be, the error is ERR_NOT_FOUND or
 * ERR_DENIED; any other code means that the sandbox could not be made.
 */
MUST_USE int sandbox_start(const struct sandbox_spec *spec, struct sandbox **out,
                           struct error *err);

/* Has a session's sandbox take one more command, on the far end of a unix_socket_pair. */
void sandbox_admit(struct sandbox *session, int far_end);

/*
 * The same as sandbox_start for that command, on the near end, which it takes. Of the manifest,
 * only the directory and the changes to the session's variables count. Its tree is the command's
 * own.
 */
MUST_USE int sandbox_enter(const struct sandbox_spec *spec, int *channel, struct sandbox **out,
                           struct error *err);

/* Waits for the next event. */
enum sandbox_event sandbox_next(struct sandbox *sandbox);

/* Signals the command's process group. */
void sandbox_signal(struct sandbox *sandbox, int signal_number);

void sandbox_extend(struct sandbox *sandbox, struct sandbox_term term);

/* Returns with the whole tree dead. */
void sandbox_kill(struct sandbox *sandbox);

/* Kills what is left. */
void sandbox_free(struct sandbox **sandbox);
