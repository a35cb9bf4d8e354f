/*
 * Reads are not trapped, so a denied file is kept from the command by a cover. This covers one that
 * appears, or is saved anew, while the command runs.
 */
#pragma once

#include "executor/guard/guard.h"

/* Begins to look through all that the command can see. */
void late_secrets_begin(struct guard *guard);

/* How long late_secrets_work can wait, or -1. */
int late_secrets_timeout_ms(const struct guard *guard);

/* Looks through one directory, if any is due. */
void late_secrets_work(struct guard *guard);

/* When the watches have events. False if they had none. */
bool late_secrets_hear(struct guard *guard);

/* Returns with each secret covered that was there at the call. */
void late_secrets_catch_up(struct guard *guard);

/* Catches up, and sends what it knows of the worktree then, if that is all. */
void late_secrets_send_outline(struct guard *guard, int socket);

/* Covers what a plan has found to hide. No event tells of one that git or a link has made so. */
void late_secrets_cover(struct guard *guard, const struct strings *paths);

/* Such a directory may hold anything. */
bool late_secrets_is_unlistable(const char *path);

/* In a session: a covered file that git now has as it is, and so is no secret. Or NULL. */
const char *late_secrets_find_needless_cover(struct guard *guard);
