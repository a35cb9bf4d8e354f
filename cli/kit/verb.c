#include "cli/kit/verb.h"

#include <string.h>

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

const struct verb *verb_at(size_t index)
{
    for (const struct verb_section *section = verb_sections; section->title; section++)
        for (const struct verb *const *verb = section->verbs; *verb; verb++)
            if (index-- == 0)
                return *verb;
    return NULL;
}

const struct verb *verb_named(const char *name)
{
    for (size_t i = 0; verb_at(i); i++)
        if (strcmp(verb_at(i)->name, name) == 0)
            return verb_at(i);
    return NULL;
}
