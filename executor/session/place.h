/*
 * A session's directory in $WRIT_HOME: its socket, and the notes that outlast its sandbox. Whoever
 * starts the session holds a lock on the directory meanwhile.
 */
#pragma once

#include "executor/manifest/outline.h"

#define SESSIONS "sessions"
#define SESSION_SOCKET "socket"

/* `outer_run` is the run from whose sandbox the commands come, or NULL. */
MUST_USE char *session_place(const char *writ_home, const char *token_id, const char *name,
                             const char *outer_run);

/* A name for a caller that has a session in each place, such as a worktree. */
MUST_USE char *session_name_in(const char *start, const char *place);

/* Connects, and asks for the outline, which will come to *outline. False if it is not up. */
bool session_connect(const char *place, int *channel, int *outline);

/* For one who is no command: the outline from the session at `place`, if that is up and prompt. */
void session_fetch_outline(const char *place, struct outline *out);

/* Which worktree the session is in. The second is false also once that has been removed. */
void session_note_worktree(const char *place, const char *repo, const char *name, const char *root);
bool session_has_worktree(const char *place, const char *repo, const char *name);

/* Why the sandbox has ended, for its next command. Taking it gives NULL if there is none. */
void session_note_end(const char *place, const char *reason);
MUST_USE char *session_take_end(const char *place);

/* Where --keep-cd has left off, for a caller who is in `callers`. NULL forgets it. */
void session_keep_directory(const char *place, const char *callers, const char *kept);

/* NULL if none is kept, or the caller has moved since. */
MUST_USE char *session_kept_directory(const char *place, const char *callers);
