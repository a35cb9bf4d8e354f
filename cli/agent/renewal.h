/* A child process that keeps a token from expiring. It ends with its parent. */
#pragma once

#include <sys/types.h>

#include "cli/kit/session.h"

/* Long enough for a laptop to sleep. The token ends with its run in any case. */
#define AGENT_TTL_MS (12LL * 3600 * 1000)

/* `minted` is the server's object of the token, and the session's credential has minted it. */
MUST_USE int renewal_start(struct session *session, const json_t *minted, int64_t ttl_ms,
                           pid_t *out, struct error *err);

/* Does nothing for 0. */
void renewal_stop(pid_t *renewer);
