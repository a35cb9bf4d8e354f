/* Restates a sandbox's spec as the jail's manifest, and sends it. */
#pragma once

#include "executor/backends/sandbox.h"
#include "jail/shared/manifest.h"

/* What Landlock lets the command do in a mount of this kind, if it is not guarded. */
enum landlock_access landlock_access_for(enum mount_kind kind);

/* The same for a mount that may be. */
enum landlock_access landlock_access_in(const struct mount *mount);

/* All but the steps. */
MUST_USE struct jail_manifest jail_input_begin(const struct sandbox_spec *spec);

/* Appends the steps that make the mounts from `first` up to `end`. */
void jail_input_add_mounts(const struct manifest *manifest, size_t first, size_t end,
                           struct jail_manifest *out);

/* Appends the steps that follow the last mount. */
void jail_input_add_seals(const struct manifest *manifest, struct jail_manifest *out);

/*
 * Appends the steps for mounts that another program makes. It makes them by path, and a command
 * could swap a path for a link meanwhile. So `files` has for each mount the identity of the host's
 * file that it must show or cover, or "". With NULL, the caller must rule out such a swap.
 */
void jail_input_add_rules(const struct manifest *manifest, const struct strings *files,
                          struct jail_manifest *out);

/*
 * Sends the streams, unless they are NULL, and then the manifest as a message of this type. A jail
 * that has gone is no error here: its reason is waiting on the channel.
 */
MUST_USE int jail_input_send(int channel, const int stdio[3], enum jail_message_type type,
                             const struct jail_manifest *manifest, struct error *err);

/*
 * The end of a backend's `start`: sends the streams and the last manifest, and gives `child`. If
 * that fails, it waits for the child to end, and gives -1.
 */
MUST_USE pid_t jail_input_hand_over(pid_t child, int channel, const int stdio[3],
                                    const struct jail_manifest *manifest, struct error *err);
