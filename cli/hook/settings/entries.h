/* What Writ's hook looks like in each agent's settings. */
#pragma once

#include "agents/hook/settings_stack.h"
#include "cli/hook/settings/jsonc.h"

#define ENTRIES_AMP_SCRIPT "writ-hook"

/*
 * Makes Writ's entries start `command` (for Amp, a program), or with NULL removes them and the
 * containers that this leaves empty. An entry that is right already is not touched.
 */
MUST_USE int entries_set(struct jsonc *settings, const struct agent *agent, const char *command,
                         struct error *err);

/*
 * Writ's handler of the event, or for Amp its rule; NULL unless every call comes to it first.
 * Sets *file, unless that is NULL, to where it is.
 */
const json_t *entries_find(const struct agent *agent, const struct settings_stack *settings,
                           const char *event, const struct settings_file **file);

/* Whether the handler only starts `writ hook`. */
bool entries_is_ours(const struct agent *agent, const json_t *handler);

/* Whether each event that guards something has a handler. */
bool entries_are_complete(const struct agent *agent, const struct settings_stack *settings);

/* Whether rules of the user's come after Writ's, where the first that matches decides. */
bool entries_hide_rules(const struct agent *agent, const struct settings_file *file);

/* Whether the file speaks of the hook at all, readable to the agent or not. */
bool entries_are_mentioned(const struct agent *agent, const char *path);

/* What an entry starts. *token_file is left alone if it names none. */
MUST_USE int entries_read(const struct agent *agent, const json_t *entry, char **program,
                          char **token_file, struct error *err);

/* How long the agent waits for Writ's answer to a call, or 0 if its settings do not tell. */
int64_t entries_timeout_s(const struct agent *agent, const struct settings_stack *settings);

/* Describes the other hooks that could rewrite a shell call: programs, or the `unseen` rest. */
void entries_list_others(const struct agent *agent, const struct settings_stack *settings,
                         bool unseen, struct strings *out);
