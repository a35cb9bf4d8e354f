#include "cli/hook/judge.h"

#include "base/alloc.h"
#include "base/path.h"
#include "cli/hook/edits.h"
#include "cli/hook/file_tools.h"
#include "cli/hook/instructions.h"
#include "cli/hook/own_rules.h"
#include "cli/hook/search.h"
#include "cli/hook/settings/entries.h"
#include "cli/hook/wrap.h"
#include "cli/token/wallet.h"

#define MAX_LEFT_OUT 200 /* names, of one search */

/* A question goes to the user through the agent if it can, and else to the queue. */
static int decide_all(struct hook_caller *caller, const json_t *questions, struct ruling *ruling,
                      struct error *err)
{
    for (size_t i = 0; i < json_array_size(questions); i++)
        if (caller_check(caller, json_array_get(questions, i), ruling, err) < 0)
            return -1;
    if (ruling->effect == EFFECT_ALLOW || caller->agent->hook->prompts)
        return 0;
    for (size_t i = 0; i < json_array_size(questions); i++)
        if (caller_ask(caller, json_array_get(questions, i), err) < 0)
            return -1;
    ruling->effect = EFFECT_ALLOW;
    return 0;
}

/* For needs that are no paths. No sandbox stands behind a command that comes here. */
static int decide_needs(struct hook_caller *caller, const struct needs *needs,
                        struct ruling *ruling, struct error *err)
{
    static const char *const actions[] = {[NEED_EXEC] = "exec",
                                          [NEED_NET] = "net",
                                          [NEED_TOOL] = "tool",
                                          [NEED_DELEGATE] = "delegate"};
    CLEANUP(json_free) json_t *questions = json_array();
    for (const struct need *need = needs->items; need < needs->items + needs->count; need++)
        if (!need_is_path(need))
            json_array_append_new(questions,
                                  caller_question(caller, actions[need->kind], need->resource));
    if (decide_all(caller, questions, ruling, err) == 0)
        return 0;
    CLEANUP(string_free) char *cause = xstrdup(err->message);
    return needs->is_unknown && err->code == ERR_DENIED
               ? error_set(err, ERR_DENIED, "%s\n  Writ does not know what this tool does", cause)
               : -1;
}

static int narrow_search(const struct hook_caller *caller, const struct needs *needs,
                         const struct strings *left_out, struct ruling *ruling, struct error *err)
{
    CLEANUP(strings_done) struct strings names = {0};
    search_name_globs(left_out, &names);
    if (needs->filter_field.len && caller->agent->hook->exclude && names.count <= MAX_LEFT_OUT)
        ruling->value = caller->agent->hook->exclude(needs->filter, &names);
    if (!ruling->value)
        return error_set(err, ERR_DENIED,
                         "refused: the search could read %s, which the token may not\n"
                         "  search a narrower directory, give a glob such as *.c, or search from "
                         "the shell",
                         left_out->items[0]);
    ruling->field = span_dup(needs->filter_field);
    ruling->note = xasprintf("The search was narrowed to \"%s\", which leaves out the files that "
                             "the token may not read.",
                             ruling->value);
    return 0;
}

/* The hook does not hear the answer to an agent's own prompt, so it keeps the files before that. */
static int judge_files(struct hook_caller *caller, const struct needs *needs, struct ruling *ruling,
                       struct error *err)
{
    CLEANUP(files_done) struct files files = files_new(caller);
    if ((needs_load_files(needs) && instructions_check_call(&files, needs, err) < 0) ||
        file_tools_judge(&files, needs, err) < 0 ||
        (files.left_out.count && narrow_search(caller, needs, &files.left_out, ruling, err) < 0) ||
        decide_all(caller, files.questions, ruling, err) < 0)
        return -1;
    return edits_prepare(caller, &files.judge, &files.written, needs->content, err);
}

/* A skill's inline commands come to the hook as an event of their own, if it is installed there. */
static int require_skill_notice(struct hook_caller *caller, struct error *err)
{
    const struct notice *notice = caller->agent->hook->notices;
    while (notice->kind != NOTICE_SKILL_COMMAND)
        notice++;
    if (entries_find(caller->agent, caller_settings(caller), notice->event, NULL))
        return 0;
    return error_set(err, ERR_DENIED,
                     "refused: a skill's inline commands would run outside the sandbox, since the "
                     "hook is not installed for %s\n  run `writ hook install %s` again",
                     notice->event, caller->agent->name);
}

static int rewrite(struct hook_caller *caller, const struct needs *needs, struct ruling *ruling,
                   struct error *err)
{
    CLEANUP(string_free) char *token_path = NULL;
    CLEANUP(string_free) char *kept_directory = NULL;
    CLEANUP(buf_done) struct buf prefix = {0};
    if (wallet_path(caller->claims.id, &token_path, err) < 0 ||
        wrap_prefix(caller, token_path, needs->in_background, &prefix, &kept_directory, err) < 0)
        return -1;
    CLEANUP(string_free) char *command = wrap_undo(buf_text(&prefix), needs->items[0].resource);
    CLEANUP(json_free) json_t *question = caller_question(caller, "exec", command);
    json_put(question, "sandboxed", json_true());
    if (kept_directory)
        json_put(question, "directory", json_bytes(kept_directory));
    if (caller_check(caller, question, ruling, err) < 0 ||
        wallet_put(token_path, caller->session.token, err) < 0)
        return -1;
    /* `writ run` does the asking. A yes to the agent's prompt would not reach it. */
    ruling->effect = EFFECT_ALLOW;
    ruling->field = xstrdup("command");
    ruling->value = wrap_command(buf_text(&prefix), command);
    const char *start = kept_directory ? kept_directory : caller->directory;
    return own_rules_apply(caller, command, start, ruling, err);
}

static int judge_command(struct hook_caller *caller, const struct needs *needs,
                         const char *directory, struct ruling *ruling, struct error *err)
{
    const char *given = needs->directory ? needs->directory : ".";
    CLEANUP(string_free) char *joined = path_join(directory, given);
    CLEANUP(string_free) char *place = path_normalize(given[0] == '/' ? given : joined);
    if (caller_locate(caller, place, err) < 0)
        return -1;
    return caller->agent->hook->rewriting != REWRITING_NEVER
               ? rewrite(caller, needs, ruling, err)
               : decide_needs(caller, needs, ruling, err);
}

int judge_call(struct hook_caller *caller, const char *tool, const json_t *input,
               const char *directory, struct ruling *out, struct error *err)
{
    CLEANUP(needs_done) struct needs needs = {0};
    if (tools_read_call(caller->agent, tool, input, &needs, err) < 0)
        return -1;
    *out = (struct ruling){EFFECT_ALLOW, .abstains = needs.count == 0, xstrdup("allowed")};
    if (needs.count == 0 && !needs.starts_agent)
        return 0;
    if (needs.is_shell)
        return judge_command(caller, &needs, directory, out, err);

    bool has_place = needs_load_files(&needs);
    for (size_t i = 0; i < needs.count; i++)
        has_place |= need_is_path(&needs.items[i]) || needs.items[i].kind == NEED_EXEC;
    if ((has_place ? caller_locate : caller_find_repo)(caller, directory, err) < 0 ||
        decide_needs(caller, &needs, out, err) < 0 ||
        (needs.skill && require_skill_notice(caller, err) < 0))
        return -1;
    return has_place ? judge_files(caller, &needs, out, err) : 0;
}
