/*
 * Gemini CLI's policy engine: rules on tools and their arguments, of which the highest wins.
 *
 * Policy files rank as the user's own. A pattern is tried on the call's JSON, where ^ and $ never
 * match, so an allow with either is dropped.
 */
#pragma once

#include "policy/import/foreign.h"

#define GEMINI_SHELL "run_shell_command"

/* The tools that are other actions here, and all the rest. */
enum gemini_channel {
    GEMINI_COMMANDS,
    GEMINI_READS,
    GEMINI_WRITES,
    GEMINI_EDITS,
    GEMINI_FETCHES,
    GEMINI_TOOLS,
};

struct gemini_rules {
    struct draft *draft;
    struct ranking rankings[GEMINI_TOOLS + 1];
};

/* What a rule matches. */
struct gemini_match {
    const char *tool;
    const char *prefix;     /* of a command, or NULL */
    const char *expression; /* for the arguments as JSON, or NULL */
};

struct gemini_rules gemini_rules_new(struct draft *draft);

/* The name of the tool behind a channel before GEMINI_TOOLS, and that of its class. */
const char *gemini_tool_name(enum gemini_channel channel);
const char *gemini_class_name(enum gemini_channel channel);

/* Fails if the expression is malformed. */
MUST_USE int gemini_rules_add(struct gemini_rules *rules, struct foreign rule,
                              struct gemini_match match, struct error *err);

/* The same for a rule on all of a tool, or on the commands with a prefix. */
void gemini_rules_add_plain(struct gemini_rules *rules, struct foreign rule, const char *tool,
                            const char *prefix);

/* Writes them into the draft. */
void gemini_rules_settle(struct gemini_rules *rules);

void gemini_rules_done(struct gemini_rules *rules);
