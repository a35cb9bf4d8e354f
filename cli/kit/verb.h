/* What a verb of `writ` is. Each lives in a file of its own, and verb.c has the table of them. */
#pragma once

#include "cli/kit/arguments.h"

/* `writ run` has statuses of its own. */
enum status {
    STATUS_DONE,
    STATUS_REFUSED,
    STATUS_USAGE,
    STATUS_UNREACHABLE,
    STATUS_NEEDS_APPROVAL,
};

struct verb {
    const char *name;     /* one word or two: "ps", "token mint" */
    const char *summary;  /* one line */
    const char *details;  /* whole lines */
    const char *examples; /* whole lines */
    struct verb_syntax syntax;
    bool host_only;    /* it is about the host or its server, which a run cannot see */
    bool leaves_files; /* so `writ gc` follows it when one is due */

    /* Gives the exit status, or -1 with an error. */
    int (*run)(const struct arguments *arguments, struct error *err);

    /* If set, takes the place of output_failure. `arguments` has whatever could be parsed. */
    int (*fail)(const struct arguments *arguments, const struct error *cause);
};

/* The verbs for one job, under a heading of `writ --help`. */
struct verb_section {
    const char *title;
    const struct verb *const *verbs; /* ends in NULL */
};

/* The table, which ends in a row of zeros. */
extern const struct verb_section verb_sections[];

/* Counts through all sections. NULL past the last verb. */
const struct verb *verb_at(size_t index);

/* NULL if there is none. */
const struct verb *verb_named(const char *name);

extern const struct verb verb_agent;
extern const struct verb verb_approvals_approve;
extern const struct verb verb_approvals_deny;
extern const struct verb verb_approvals_list;
extern const struct verb verb_approvals_watch;
extern const struct verb verb_approvals_withdraw;
extern const struct verb verb_ask;
extern const struct verb verb_attach;
extern const struct verb verb_audit;
extern const struct verb verb_audit_checkpoint;
extern const struct verb verb_audit_verify;
extern const struct verb verb_check;
extern const struct verb verb_commit_check;
extern const struct verb verb_console;
extern const struct verb verb_complete;
extern const struct verb verb_doctor;
extern const struct verb verb_filter;
extern const struct verb verb_gc;
extern const struct verb verb_hook_amp;
extern const struct verb verb_hook_claude;
extern const struct verb verb_hook_codex;
extern const struct verb verb_hook_gemini;
extern const struct verb verb_hook_install;
extern const struct verb verb_hook_uninstall;
extern const struct verb verb_init;
extern const struct verb verb_key_list;
extern const struct verb verb_key_revoke;
extern const struct verb verb_key_rotate;
extern const struct verb verb_kill;
extern const struct verb verb_login;
extern const struct verb verb_logs;
extern const struct verb verb_logout;
extern const struct verb verb_mcp;
extern const struct verb verb_policy_add;
extern const struct verb verb_policy_apply;
extern const struct verb verb_policy_diff;
extern const struct verb verb_policy_history;
extern const struct verb verb_policy_import;
extern const struct verb verb_policy_lint;
extern const struct verb verb_policy_remove;
extern const struct verb verb_policy_rollback;
extern const struct verb verb_policy_show;
extern const struct verb verb_policy_suggest;
extern const struct verb verb_policy_test;
extern const struct verb verb_ps;
extern const struct verb verb_run;
extern const struct verb verb_sandbox_show;
extern const struct verb verb_secret_list;
extern const struct verb verb_secret_rm;
extern const struct verb verb_secret_set;
extern const struct verb verb_server_backup;
extern const struct verb verb_server_info;
extern const struct verb verb_server_restore;
extern const struct verb verb_server_stop;
extern const struct verb verb_setup;
extern const struct verb verb_swarm;
extern const struct verb verb_token_blocks;
extern const struct verb verb_token_grant;
extern const struct verb verb_token_key;
extern const struct verb verb_token_list;
extern const struct verb verb_token_mint;
extern const struct verb verb_token_renew;
extern const struct verb verb_token_revoke;
extern const struct verb verb_token_show;
extern const struct verb verb_token_unblock;
extern const struct verb verb_trust;
extern const struct verb verb_undo;
extern const struct verb verb_verify;
extern const struct verb verb_whoami;
extern const struct verb verb_worktree_add;
extern const struct verb verb_worktree_diff;
extern const struct verb verb_worktree_list;
extern const struct verb verb_worktree_merge;
extern const struct verb verb_worktree_rm;
extern const struct verb verb_worktree_update;
