/*
 * The part of an agent's entry that tells how its hook speaks, and what can get in its way.
 *
 * Claude Code and Codex take the rewrite of a command that comes last, so Writ waits for the call's
 * other hooks to end. It cannot wait for one that is no program, such as an HTTP hook. Beside such
 * a hook it gives Claude Code no allow, so that the agent's own prompt applies.
 */
#pragma once

#include "agents/hook/ruling.h"
#include "agents/hook/tools.h"

/* What an agent tells a hook of, apart from tool calls. */
enum notice_kind {
    NOTICE_PROMPT, /* its instruction files are about to go to the model */
    NOTICE_SKILL_COMMAND,
    NOTICE_SUBAGENT_START,
    NOTICE_SUBAGENT_STOP,
    NOTICE_WORKTREE_CREATE,
    NOTICE_WORKTREE_REMOVE,
};

struct notice {
    const char *event;
    enum notice_kind kind;
};

enum settings_scope {
    SCOPE_USER,          /* below the agent's home */
    SCOPE_PROJECT,       /* below the directory that it was started in */
    SCOPE_MAIN_CHECKOUT, /* below that, from any of the repository's worktrees */
    SCOPE_SYSTEM,        /* absolute */
};

/* Files that an agent reads. */
struct scoped_files {
    const char *glob;
    enum settings_scope scope;
    const char *variable; /* names a file to read instead, if it is set; or NULL */
};

/* A setting that keeps the hook from working. */
struct hook_switch {
    const char *key; /* with a dot between the levels */
    const char *effect;
    const char *item;    /* a list counts as true if an item starts with this; or NULL */
    bool when;           /* the value that has this effect */
    bool only_in_system; /* it counts in no other scope */
    bool spares_system;  /* a hook that is installed in the system's settings still runs */
};

enum own_place {
    OWN_PROJECT,   /* the project's directory in the agent's home */
    OWN_TEMPORARY, /* the project's directory below the temporary one */
    OWN_SHARED,    /* the agent's home, where a file is the project's that made it */
};

/* Files in which the agent keeps a project's output, plans and notes. */
struct own_files {
    const char *glob;
    enum own_place place;
    bool writable;
};

/* What the agent does when two hooks rewrite one call. */
enum rewriting {
    REWRITING_NEVER,     /* it lets no hook do that */
    REWRITING_LAST_WINS, /* they run side by side, and only the last answer counts */
    REWRITING_IN_TURN,   /* if asked, it gives each hook what the one before has made */
};

/* A table ends in a zeroed row, and a list in NULL. Either may be NULL if it would be empty. */
struct hook_protocol {
    const char *event; /* the one that comes before a tool call */
    const struct notice *notices;
    const struct tool *tools;
    enum rewriting rewriting;
    bool prompts;         /* the hook leaves its questions to the agent's own prompt */
    bool cannot_ask;      /* it would take a question for a yes */
    bool asks_blindly;    /* with nobody to answer a question, it ends without a word */
    bool decodes;         /* it reads %2e in a path as a dot */
    bool names_subagents; /* each has a token of its own */

    /* The hook is a rule that starts a program, with the tool's input alone and its name here. */
    const char *tool_variable;
    /* A `cd` of its main agent lasts unless this variable is set; NULL if none ever does. */
    const char *keeps_cd_unless;
    /* Has the agent's process id, in a hook and not in an MCP server; or NULL. */
    const char *pid_variable;

    /* Prints the ruling and gives the exit status. `input` is the call's, or NULL in a denial. */
    int (*answer)(const struct ruling *ruling, const json_t *input);

    /* The glob that selects what `glob` (or NULL) does but for these sorted names, or NULL. */
    char *(*exclude)(const char *glob, const struct strings *names);

    /* Later files override earlier ones. The hook goes into the first of the user's. */
    const struct scoped_files *settings;
    int timeout_units_per_s;
    bool has_strict_json; /* it passes over settings that have a comment */
    bool lists_hooks;     /* as Codex's app server does */
    const struct hook_switch *switches;
    const char *disabled_key;         /* of a list of hooks that do not run, or NULL */
    const char *const *off_variables; /* with any of them set, no hook runs */
    const char *advice;               /* what no look at its settings can tell */

    /* Whether it would run hooks when started in `directory`, by its list of trusted folders. */
    bool (*trusts)(const char *home, const char *directory);
    const char *trust_key; /* false turns that list off */

    /* Its own rules on commands, or NULL if they are in its settings, as Claude Code has them. */
    const struct scoped_files *rules;
    const char *const *strict_words; /* each rule in those that denies or asks has one */

    const char *const *instructions; /* globs that it loads from each directory that it works in */
    const char *const *skills;       /* where a project has a skill, with "*" for its name */
    bool imports;                    /* in those, @PATH brings in another file */

    const char *projects; /* has a directory for each project, in the agent's home */
    const struct own_files *own_files;
    char *(*name_project)(const char *directory); /* or NULL if only a transcript's path tells */
    char *(*find_temporary)(void);                /* has a directory for each project too */
};

extern const struct hook_protocol hook_amp;
extern const struct hook_protocol hook_claude;
extern const struct hook_protocol hook_codex;
extern const struct hook_protocol hook_gemini;
