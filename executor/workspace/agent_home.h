/* An agent's own files in a private home, which is open at `home` and whose contents are untrusted.
 */
#pragma once

#include "agents/agent.h"

/* The path of one of the agent's files in any private home. `name` may start with ~/. */
MUST_USE char *agent_home_path(const struct agent *agent, const char *name);

/* Adapts `settings` to the link, and writes them unless they are empty and there is no file. */
MUST_USE int agent_home_write_settings(int home, const struct agent *agent,
                                       const struct agent_link *link, json_t *settings,
                                       struct error *err);

/*
 * Notes in the agent's state what it would otherwise ask, and puts `members` there, which may be
 * NULL. A file that cannot be read is left alone.
 */
MUST_USE int agent_home_introduce(int home, const struct agent *agent,
                                  const struct agent_link *link, json_t *members,
                                  struct error *err);
