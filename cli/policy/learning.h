/* What `policy suggest` and `policy apply --dry-run` share. */
#pragma once

#include "cli/kit/session.h"

#define LEARNING_SINCE_FLAG                                                                \
    {                                                                                      \
        "--since", FLAG_DURATION, "TIME", "use only decisions as recent as this, as in 2h" \
    }

/* Adds --since to the body and posts it. Warns if the server has missed decisions. */
MUST_USE int learning_ask(const struct arguments *arguments, const char *path, json_t *body,
                          json_t **out, struct error *err);

/* Prints the decisions that the policy would change. Gives the exit status. */
MUST_USE int learning_dry_run(const struct arguments *arguments, json_t *policy, struct error *err);
