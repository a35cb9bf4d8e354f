/* What `writ run` and `writ agent` share: the flags of a run, its single-use token, its report. */
#pragma once

#include "cli/kit/session.h"
#include "executor/run/run.h"

MUST_USE int running_check_flags(const struct arguments *arguments, struct error *err);

/* What the flags say, apart from the command and the home's seeds. It borrows from both. */
struct run_options running_options(const struct arguments *arguments, const char *token);

/* Mints a token that ends with its one run. */
MUST_USE int running_mint(struct session *session, json_t *request, json_t **out,
                          struct error *err);

/* Forgets the session's credential first, if there is a session, since the executor forks. */
MUST_USE struct run_result running_execute(const struct arguments *arguments,
                                           struct session *session,
                                           const struct run_options *options);

/*
 * Calls `execute` unless the command line has a `fault`, writes the report whatever happens, and
 * gives the exit status.
 */
int running_report(const struct arguments *arguments, const struct error *fault,
                   struct run_result (*execute)(const struct arguments *arguments));

/* With --json. Standard output is the command's, unless that was detached. */
void running_print_report(const struct arguments *arguments, const struct run_result *result);
