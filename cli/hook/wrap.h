/* The shell line that sends an agent's command through `writ run`. */
#pragma once

#include "cli/hook/caller.h"

/*
 * All of it but the command. It names the token's place in the wallet, and never the token.
 * *kept_directory is where an earlier `cd` makes the command start, or NULL.
 */
MUST_USE int wrap_prefix(const struct hook_caller *caller, const char *token_path,
                         bool in_background, struct buf *out, char **kept_directory,
                         struct error *err);

/* The directory of the session in which such a line runs. `home` is Writ's, and real. */
MUST_USE char *wrap_session_place(const struct hook_caller *caller, const char *home);

MUST_USE char *wrap_command(const char *prefix, const char *command);

/*
 * The command that wrap_command would turn into exactly `line`, else a copy of `line`. The result
 * is judged and wrapped like any other, so imitating the wrapper gains nothing.
 */
MUST_USE char *wrap_undo(const char *prefix, const char *line);
