/*
 * What the jail and the process that started it say to each other, over a Unix stream socket. Every
 * message has one size. A receiver fails on a type that it does not know, or does not expect then.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* The descriptors that the jail inherits. Only the mode "landlock" has the second. */
enum { JAIL_CHANNEL_FD = 3, JAIL_WARDEN_FD };

#define JAIL_MAX_FDS 4
#define JAIL_DIRECTORY_BYTES 2000

enum jail_message_type {
    /* To the jail, in this order, before the command starts. */
    JAIL_STREAMS = 1, /* three descriptors, which become the command's 0 to 2 */
    JAIL_ADVANCE,     /* optional: a manifest's file, of which only the steps count */
    JAIL_MANIFEST,    /* a manifest's file */
    JAIL_RESUME,      /* the answer to JAIL_PAUSED */

    /* To the jail, afterwards. */
    JAIL_SIGNAL, /* .signal_number, for the command's process group */
    JAIL_TERM,   /* .term */
    JAIL_KILL,
    JAIL_ENTER, /* in a session: a new channel, on which one command is started (jail/session.h) */

    /* From the jail, in this order, until the command has started. */
    JAIL_READY,  /* if another program made the namespaces: .now_ms, and the network's, if it can */
    JAIL_PAUSED, /* if the manifest says so: the root, the mount namespace, the network's */
    JAIL_TERMINAL, /* if it opened one: the master side */
    JAIL_BUILT,    /* the descriptors of enum jail_built; the command is executed next */
    JAIL_STARTED,
    JAIL_FAILED, /* .failure, in place of any of those */

    /* From the jail, afterwards. */
    JAIL_SUSPENDED,
    JAIL_FROZEN,
    JAIL_THAWED,
    JAIL_ENDED, /* .end; with .left_processes, once more when those have ended */
};

enum jail_built { JAIL_BUILT_TRAP, JAIL_BUILT_ROOT, JAIL_BUILT_MOUNTS, JAIL_BUILT_NETWORK };

/* What the jail was doing when it failed, where its caller has advice to add. */
enum jail_stage { JAIL_STAGE_OTHER, JAIL_STAGE_NAMESPACES, JAIL_STAGE_TRAP };

/* Times are by clock_steady_ms(). */
struct sandbox_term {
    int64_t freeze_ms; /* the tree is stopped from then on, until a later term comes */
    int64_t end_ms;    /* the tree is killed */
};

struct sandbox_usage {
    int64_t user_ms;
    int64_t system_ms;
    int64_t max_rss_kb;
};

/* The zero value has no descriptor. */
struct jail_message {
    uint32_t type;
    uint32_t present; /* a bit for each of `fds` that is one */
    int fds[JAIL_MAX_FDS];
    union {
        struct {
            uint32_t code;
            uint32_t stage;
            char text[ERROR_MAX_BYTES];
        } failure;
        int32_t signal_number;
        int64_t now_ms;
        struct sandbox_term term;
        struct {
            int32_t status; /* as from waitpid */
            uint32_t overdue;
            struct sandbox_usage usage;

            /* Only for a session's command. */
            uint32_t left_processes;
            char directory[JAIL_DIRECTORY_BYTES]; /* its last, or empty */
        } end;
    };
};

/* False if it could not be sent. The caller keeps its descriptors. */
bool jail_send(int channel, const struct jail_message *message);

/* Sends a message that has only a type and descriptors, of which any may be -1. */
bool jail_send_fds(int channel, enum jail_message_type type, const int *fds, size_t count);

/* For news that can be missed: drops it if the other end has fallen behind, and so never waits. */
void jail_offer(int channel, enum jail_message_type type);

void jail_send_failure(int channel, enum jail_stage stage, const struct error *cause);

/*
 * Waits for a message. JAIL_FAILED becomes this call's error, and so do an unknown type and a
 * closed end. *out needs jail_message_done in any case, and its type is 0 unless a whole message
 * came.
 */
MUST_USE int jail_receive(int channel, struct jail_message *out, struct error *err);

/* The same, but any other type is an error too. */
MUST_USE int jail_expect(int channel, enum jail_message_type type, struct jail_message *out,
                         struct error *err);

/* Sets the error for a message that has no place where it came, and gives -1. */
int jail_unexpected(const struct jail_message *message, struct error *err);

/* The caller owns the descriptor. -1 if there is none at `index`. */
MUST_USE int jail_message_take_fd(struct jail_message *message, size_t index);

void jail_message_done(struct jail_message *message);
