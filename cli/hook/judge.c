#include "cli/hook/judge.h"

#include "base/alloc.h"
#include "base/path.h"
#include "cli/hook/edits.h"
#include "cli/hook/files.h"
#include "cli/hook/wrap.h"
#include "cli/wallet.h"

/* A question goes to the user through the agent if it can, and else to the queue. */
static int decide_all(struct caller *caller, const json_t *questions, struct ruling *ruling,
                      struct error *err)
{
    for (size_t i = 0; i < json_array_size(questions); i++)
        if (caller_check(caller, json_array_get(questions, i), ruling, err) < 0)
            return -1;
    if (ruling->effect == EFFECT_ALLOW || caller->agent->hook.prompts)
        return 0;
    for (size_t i = 0; i < json_array_size(questions); i++)
        if (caller_ask(caller, json_array_get(questions, i), err) < 0)
            return -1;
    ruling->effect = EFFECT_ALLOW;
    return 0;
}

/* For needs that are no paths. */
static int decide_needs(struct caller *caller, const struct needs *needs, struct ruling *ruling,
                        struct error *err)
{
    static const char *const actions[] = {[NEED_EXEC] = "exec",
                                          [NEED_NET] = "net",
                                          [NEED_TOOL] = "tool",
                                          [NEED_DELEGATE] = "delegate"};
    CLEANUP(json_free) json_t *questions = json_array();
    for (size_t i = 0; i < needs->count; i++)
        json_array_append_new(questions, caller_question(caller, actions[needs->items[i].kind],
                                                         needs->items[i].resource));
    return decide_all(caller, questions, ruling, err);
}

/* The hook does not hear the answer to an agent's own prompt, so it keeps the files before that. */
static int judge_files(struct caller *caller, const struct needs *needs, struct ruling *ruling,
                       struct error *err)
{
    CLEANUP(files_done) struct files files = {0};
    if (files_judge(caller, needs, &files, err) < 0 ||
        decide_all(caller, files.questions, ruling, err) < 0)
        return -1;
    return edits_prepare(caller, &files.judge, &files.written, needs->content, err);
}

static int rewrite(struct caller *caller, const char *line, struct ruling *ruling,
                   struct error *err)
{
    CLEANUP(string_free) char *token_path = NULL;
    CLEANUP(buf_done) struct buf prefix = {0};
    if (wallet_path(caller->claims.id, &token_path, err) < 0 ||
        wrap_prefix(caller, token_path, &prefix, err) < 0)
        return -1;
    CLEANUP(string_free) char *command = wrap_undo(buf_text(&prefix), line);
    CLEANUP(json_free) json_t *question = caller_question(caller, "exec", command);
    if (caller_check(caller, question, ruling, err) < 0 ||
        wallet_put(token_path, caller->session.token, err) < 0)
        return -1;
    /* `writ run` does the asking. A yes to the agent's prompt would not reach it. */
    ruling->effect = EFFECT_ALLOW;
    ruling->command = wrap_command(buf_text(&prefix), command);
    return 0;
}

static int judge_command(struct caller *caller, const struct needs *needs, const char *directory,
                         struct ruling *ruling, struct error *err)
{
    const char *given = needs->directory ? needs->directory : ".";
    CLEANUP(string_free) char *joined = path_join(directory, given);
    CLEANUP(string_free) char *place = path_normalize(given[0] == '/' ? given : joined);
    if (caller_locate(caller, place, err) < 0)
        return -1;
    return caller->agent->hook.rewrites ? rewrite(caller, needs->items[0].resource, ruling, err)
                                        : decide_needs(caller, needs, ruling, err);
}

int judge_call(struct caller *caller, const char *tool, const json_t *input, const char *directory,
               struct ruling *out, struct error *err)
{
    CLEANUP(needs_done) struct needs needs = {0};
    if (tools_read_call(caller->agent, tool, input, &needs, err) < 0)
        return -1;
    *out = (struct ruling){EFFECT_ALLOW, .abstains = needs.count == 0, xstrdup("allowed")};
    if (needs.count == 0)
        return 0;

    switch (needs.items[0].kind) {
    case NEED_EXEC:
        return judge_command(caller, &needs, directory, out, err);
    case NEED_READ:
    case NEED_WRITE:
    case NEED_SEARCH:
        return caller_locate(caller, directory, err) < 0 ? -1
                                                         : judge_files(caller, &needs, out, err);
    default:
        return caller_find_repo(caller, directory, err) < 0
                   ? -1
                   : decide_needs(caller, &needs, out, err);
    }
}
