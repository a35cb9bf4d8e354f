#include "cli/verbs.h"

#include "cli/kit/complete.h"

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

static int complete(const struct arguments *arguments, struct error *err)
{
    (void)err;
    complete_print(verb_sections, arguments);
    return STATUS_DONE;
}

static const struct verb verb_complete = {
    .name = "complete",
    .summary = "List the ways to finish the last word of a command line, for a shell",
    .details = "Each line is a word, a tab and its meaning. The line :files asks for file names.\n",
    .examples = "writ complete -- token mint --a\n",
    .syntax = {"-- WORD...", 0, OPERANDS_UNLIMITED, .takes_command = true},
    .run = complete,
};

#define VERBS(...) ((const struct verb *const[]){__VA_ARGS__, NULL})

const struct verb_section verb_sections[] = {
    {"Everyday",
     VERBS(&verb_init, &verb_agent, &verb_run, &verb_swarm, &verb_ps, &verb_worktree_list,
           &verb_worktree_diff, &verb_worktree_merge, &verb_undo, &verb_doctor)},
    {"Live runs", VERBS(&verb_logs, &verb_attach, &verb_kill, &verb_console)},
    {"Worktrees and projects", VERBS(&verb_worktree_add, &verb_worktree_update, &verb_worktree_rm,
                                     &verb_verify, &verb_trust, &verb_setup, &verb_gc)},
    {"Rights and approvals",
     VERBS(&verb_whoami, &verb_check, &verb_sandbox_show, &verb_ask, &verb_approvals_list,
           &verb_approvals_approve, &verb_approvals_deny, &verb_approvals_withdraw,
           &verb_approvals_watch)},
    {"Tokens and secrets",
     VERBS(&verb_token_mint, &verb_token_list, &verb_token_show, &verb_token_renew,
           &verb_token_grant, &verb_token_revoke, &verb_token_key, &verb_token_blocks,
           &verb_token_unblock, &verb_secret_set, &verb_secret_list, &verb_secret_rm)},
    {"The policy",
     VERBS(&verb_policy_show, &verb_policy_apply, &verb_policy_add, &verb_policy_remove,
           &verb_policy_history, &verb_policy_diff, &verb_policy_rollback, &verb_policy_lint,
           &verb_policy_test, &verb_policy_import, &verb_policy_suggest)},
    {"Agents that run outside a sandbox",
     VERBS(&verb_hook_install, &verb_hook_uninstall, &verb_mcp)},
    {"The server and its log",
     VERBS(&verb_login, &verb_logout, &verb_audit, &verb_audit_verify, &verb_audit_checkpoint,
           &verb_key_list, &verb_key_rotate, &verb_key_revoke, &verb_server_info, &verb_server_stop,
           &verb_server_backup, &verb_server_restore)},
    {"Called by other programs",
     VERBS(&verb_hook_claude, &verb_hook_codex, &verb_hook_gemini, &verb_hook_amp,
           &verb_commit_check, &verb_filter, &verb_complete)},
    {0},
};
