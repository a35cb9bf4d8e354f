/* Showing a writ.json to the user, and asking whether to trust it. */
#pragma once

#include "cli/kit/arguments.h"

/* The main checkout of --repo or of the current directory, and Writ's home. The caller owns both.
 */
MUST_USE int consent_locate(const struct arguments *arguments, char **checkout, char **writ_home,
                            struct error *err);

/* Prints what a valid file says on standard error, in printable ASCII. */
void consent_show(const char *path, struct span text);

/* Asks at the terminal, which standard input must be. */
bool consent_is_given(const char *question);

/* Succeeds with --yes, or on a yes at the terminal. Otherwise ERR_DENIED. */
MUST_USE int consent_ask(const struct arguments *arguments, const char *question,
                         struct error *err);
