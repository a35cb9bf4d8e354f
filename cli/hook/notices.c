#include "cli/hook/notices.h"

#include "base/alloc.h"
#include "cli/hook/instructions.h"
#include "cli/hook/subagent.h"
#include "cli/hook/worktrees.h"
#include "cli/kit/output.h"
#include "cli/kit/verb.h"

const struct notice *notices_find(const struct agent *agent, const json_t *event)
{
    for (const struct notice *notice = agent->hook->notices; notice && notice->event; notice++)
        if (strcmp(json_peek_text(event, "hook_event_name"), notice->event) == 0)
            return notice;
    return NULL;
}

/* Outside the token's repository no worker has written anything, and every call is refused. */
static int check_prompt(struct hook_caller *caller, const json_t *event, struct error *err)
{
    CLEANUP(string_free) char *directory = checkout_resolve("/", json_peek_text(event, "cwd"));
    if (caller_locate(caller, directory, err) < 0)
        return err->code == ERR_DENIED || err->code == ERR_NOT_FOUND ? 0 : -1;
    CLEANUP(files_done) struct files files = files_new(caller);
    return instructions_check_here(&files, err);
}

/* No hook may rewrite it. The model reads this where the command's output would be. */
static int pass_to_model(struct hook_caller *caller, const json_t *event, struct error *err)
{
    (void)caller;
    return error_set(err, ERR_DENIED,
                     "a skill's command cannot be put in the sandbox, so run it with the shell "
                     "tool: %s",
                     json_peek_text(json_object_get(event, "tool_input"), "command"));
}

int notices_serve(struct hook_caller *caller, const struct notice *notice, const json_t *event,
                  const struct error *fault)
{
    /* The status of a denial would keep a sub-agent from stopping, so not every failure has it. */
    static const struct {
        int (*handle)(struct hook_caller *caller, const json_t *event, struct error *err);
        int on_failure;
    } handlers[] = {
        [NOTICE_PROMPT] = {check_prompt, RULING_DENIAL_STATUS},
        [NOTICE_SKILL_COMMAND] = {pass_to_model, RULING_DENIAL_STATUS},
        [NOTICE_SUBAGENT_START] = {subagent_enter, STATUS_REFUSED},
        [NOTICE_SUBAGENT_STOP] = {subagent_stop, STATUS_REFUSED},
        [NOTICE_WORKTREE_CREATE] = {worktrees_create, STATUS_REFUSED},
        [NOTICE_WORKTREE_REMOVE] = {worktrees_remove, STATUS_REFUSED},
    };
    struct error err;
    if (!fault && handlers[notice->kind].handle(caller, event, &err) == 0)
        return STATUS_DONE;
    output_failure(fault ? fault : &err, false);
    return handlers[notice->kind].on_failure;
}
