#include "cli/hook/caller.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agents/hook/command_line.h"
#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/token/repo_rights.h"
#include "client/ask.h"
#include "git/repo/repository.h"
#include "tokens/token.h"

int caller_become(struct hook_caller *caller, char *token, struct error *err)
{
    secret_free(&caller->session.token);
    caller->session.token = token;
    claims_done(&caller->claims);
    caller->claims = (struct claims){0};
    return token_peek(span_of(token), &caller->claims, err);
}

int caller_open(const struct arguments *arguments, struct hook_caller *out, struct error *err)
{
    out->token_file = arguments_text(arguments, "--token-file");
    if (out->token_file && strcmp(out->token_file, "-") == 0)
        return error_set(err, ERR_USAGE, "standard input is the call's; name a token file");
    if (session_open(arguments, FALLBACK_NONE, &out->session, err) < 0)
        return -1;
    return caller_become(out, TAKE(out->session.token), err);
}

/* A command could put a link to another token there, which it cannot read but the hook can. */
static int check_token_file(const struct hook_caller *caller, struct error *err)
{
    if (!caller->token_file)
        return 0;
    CLEANUP(string_free) char *here = getcwd(NULL, 0);
    CLEANUP(string_free) char *joined = path_join(here ? here : "/", caller->token_file);
    CLEANUP(string_free)
    char *spelled = path_normalize(caller->token_file[0] == '/' ? caller->token_file : joined);
    CLEANUP(string_free) char *siblings = xasprintf("%s" CHECKOUT_SUFFIX, caller->repo);
    if (!path_below(caller->repo, spelled) && !path_below(siblings, spelled))
        return 0;
    CLEANUP(string_free) char *real = realpath(spelled, NULL);
    if (real && strcmp(real, spelled) == 0)
        return 0;
    return error_set(err, ERR_USAGE,
                     "the token file %s is reached by a link in a worktree, where the agent could "
                     "have put it; keep the token outside the repository",
                     spelled);
}

int caller_find_repo(struct hook_caller *caller, const char *directory, struct error *err)
{
    if (!caller->claims.repo && repository_find(directory, &caller->repo, err) < 0)
        return error_wrap(err, "the call's repository");
    return repo_rights_load(caller->repo ? caller->repo : caller->claims.repo, &caller->project,
                            err);
}

int caller_locate(struct hook_caller *caller, const char *directory, struct error *err)
{
    const char *repo = caller->claims.repo;
    caller->directory = xstrdup(directory);
    if (repo && file_real_path(repo, &caller->repo, err) < 0)
        return error_wrap(err, "the token's repository");
    if (caller_find_repo(caller, directory, err) < 0)
        return -1;
    if (checkouts_read(caller->repo, &caller->checkouts, err) == 0 &&
        repository_checkout_at(&caller->checkouts, directory, &caller->worktree, err) == 0)
        return check_token_file(caller, err);
    if (err->code != ERR_NOT_FOUND)
        return -1;
    return error_set(err, ERR_DENIED,
                     "refused: %s is not a directory in a worktree of the token's repository, %s",
                     directory, caller->repo);
}

const char *caller_project(const struct hook_caller *caller)
{
    /* Gemini CLI sets it too. */
    const char *given = getenv("CLAUDE_PROJECT_DIR");
    return given && given[0] == '/' ? given : caller->worktree->root;
}

const struct settings_stack *caller_settings(struct hook_caller *caller)
{
    struct settings_place place = {caller_project(caller), caller->repo};
    if (!caller->has_settings) {
        settings_stack_read(caller->agent, &place, &caller->settings);
        command_line_add_settings(caller->agent, place.project, &caller->settings);
    }
    caller->has_settings = true;
    return &caller->settings;
}

int caller_request(struct hook_caller *caller, const char *path, const json_t *body, json_t **out,
                   struct error *err)
{
    struct client_request request = {.method = body ? "POST" : "GET",
                                     .path = path,
                                     .body = body,
                                     .timeout_ms = CALLER_TIMEOUT_MS};
    return session_call(&caller->session, request, out, err);
}

json_t *caller_question(const struct hook_caller *caller, const char *action, const char *resource)
{
    json_t *question = json_object();
    if (!caller->claims.repo && caller->repo)
        json_put(question, "repo", json_bytes(caller->repo));
    if (caller->worktree) {
        json_put(question, "root", json_bytes(caller->worktree->root));
        json_put(question, "worktree", json_bytes(caller->worktree->name));
    }
    project_put_rights(&caller->project, question);
    json_put(question, "action", json_string(action));
    json_put(question, "resource", json_bytes(resource));
    CLEANUP(string_free)
    char *directory = strcmp(action, "exec") == 0 ? realpath(caller->directory, NULL) : NULL;
    if (directory)
        json_put(question, "directory", json_bytes(directory));
    return question;
}

int caller_check(struct hook_caller *caller, const json_t *question, struct ruling *ruling,
                 struct error *err)
{
    const char *action = json_peek_text(question, "action");
    CLEANUP(string_free) char *resource = json_to_bytes(json_object_get(question, "resource"));
    CLEANUP(json_free) json_t *reply = NULL;
    CLEANUP(string_free) char *reason = NULL;
    if (caller_request(caller, "/v1/check", question, &reply, err) < 0 ||
        json_get_text(reply, "reason", REQUIRED, &reason, err) < 0)
        return -1;
    const char *decision = json_peek_text(reply, "decision");
    if (strcmp(decision, "allow") == 0)
        return 0;
    if (strcmp(decision, "ask") != 0)
        return error_set(err, ERR_DENIED, "refused: %s \"%.200s\"\n  %s", action, resource, reason);
    CLEANUP(buf_done) struct buf shown = {0};
    text_escape(&shown, span_of(resource));
    free(ruling->reason);
    ruling->effect = EFFECT_ASK;
    ruling->reason = xasprintf("needs approval: %s \"%s\"\n  %s", action, buf_text(&shown), reason);
    return 0;
}

int caller_ask(struct hook_caller *caller, json_t *question, struct error *err)
{
    json_put(question, "ttl_seconds", json_integer(CALLER_ASK_TIMEOUT_S));
    CLEANUP(ask_done)
    struct client_ask ask = {.client = caller->session.client, .bearer = caller->session.token};
    return ask_begin(&ask, question, err) < 0 ? -1 : ask_wait(&ask, err);
}

void caller_done(struct hook_caller *caller)
{
    session_done(&caller->session);
    claims_done(&caller->claims);
    string_free(&caller->directory);
    string_free(&caller->repo);
    project_done(&caller->project);
    checkouts_done(&caller->checkouts);
    settings_stack_done(&caller->settings);
}
