/* Which stored key or subscription an agent uses, and storing one on first use. */
#pragma once

#include "agents/agent.h"
#include "cli/kit/session.h"

/* The zero value is safe to pass to signed_in_done. */
struct signed_in {
    struct strings secrets; /* at least one */
    char *account;          /* of the first, or NULL */
};

/* Obeys --secret and --yes. */
MUST_USE int sign_in_choose(const struct arguments *arguments, struct session *session,
                            const struct agent *agent, struct signed_in *out, struct error *err);

/* Those that a token names already. `minted` is the server's object of it. */
MUST_USE int sign_in_of_token(const json_t *minted, const struct agent *agent,
                              struct signed_in *out, struct error *err);

/* Removes every agent's credentials from this process's variables, so that no `env` right has them.
 */
void sign_in_forget_variables(void);

void signed_in_done(struct signed_in *signed_in);
