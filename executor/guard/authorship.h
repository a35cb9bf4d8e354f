/* Noting which files this run has made, and noticing when somebody else writes one of them. */
#pragma once

#include "executor/guard/guard.h"

/* After a change to the host's files. `fd` is the file if it was opened, or -1.
 * True if that is now watched. */
bool authorship_note(struct guard *guard, const struct file_change *change, int fd);

/* Before a directory above it is renamed: a file that is not the user's stays so at its new path.
 */
void authorship_vouch(struct guard *guard, const char *path, const struct statx *file);

/* For a watched file that was open for writing and has been closed. True if it is now the user's.
 */
bool authorship_hear_close(struct guard *guard, struct watch *watch);

/*
 * Between a session's commands: saves the notes, and goes on as a new run would, but with the files
 * that are still open for writing. True if it had any notes.
 */
bool authorship_start_over(struct guard *guard);
