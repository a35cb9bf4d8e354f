#include <stdio.h>

#include "base/alloc.h"
#include "cli/kit/lookup.h"
#include "cli/kit/output.h"
#include "cli/kit/show.h"
#include "cli/kit/verb.h"
#include "git/repo/repository.h"

static const struct flag flags[] = {
    {"--actor", FLAG_TEXT, "NAME", "revoke this actor's live tokens, in place of ID"},
    {"--team", FLAG_TEXT, "NAME", "the tokens that name this team, or run in it"},
    {"--repo", FLAG_TEXT, "DIR", "the tokens of this repository"},
    {"--all", FLAG_SWITCH, NULL, "every token that you can see, but your own"},
    {"--block", FLAG_SWITCH, NULL, "also refuse new tokens for the actor, until it is unblocked"},
    {"--reason", FLAG_TEXT, "TEXT", "for the audit log and the stopped runs"},
    {0},
};

/* Revoking twice is no failure, but a mistyped name must not pass for a stopped agent. */
static int check_actor_exists(struct session *session, const char *actor, struct error *err)
{
    CLEANUP(json_free) json_t *tokens = NULL;
    if (lookup_tokens(session, actor, true, &tokens, err) < 0)
        return -1;
    if (json_array_size(tokens) > 0)
        return 0;
    return error_set(err, ERR_NOT_FOUND,
                     "no token of the actor \"%s\", so nothing was revoked; see: writ token list",
                     actor);
}

/* A repository that is gone, or on another machine, is named by its absolute path. */
static int put_repo(json_t *body, const char *directory, struct error *err)
{
    CLEANUP(string_free) char *repo = NULL;
    if (repository_find(directory, &repo, err) < 0 && directory[0] != '/')
        return error_wrap(err, "--repo");
    json_put(body, "repo", json_bytes(repo ? repo : directory));
    return 0;
}

static int send_revocation(const struct arguments *arguments, struct session *session, json_t **out,
                           struct error *err)
{
    const char *actor = arguments_text(arguments, "--actor");
    const char *team = arguments_text(arguments, "--team");
    const char *repo = arguments_text(arguments, "--repo");
    bool block = arguments_have(arguments, "--block");
    CLEANUP(json_free)
    json_t *body = json_pack("{s:o, s:b}", "reason",
                             json_bytes(arguments_text(arguments, "--reason")), "block", block);
    if (arguments->operands.count > 0)
        return lookup_call(session, COLLECTION_TOKENS, arguments->operands.items[0], "revoke", body,
                           out, err);
    json_put(body, "actor", json_bytes(actor));
    json_put(body, "team", json_bytes(team));
    json_put(body, "all", json_boolean(arguments_have(arguments, "--all")));
    if ((repo && put_repo(body, repo, err) < 0) ||
        session_post(session, "/v1/tokens/revoke", body, out, err) < 0)
        return -1;
    if (json_array_size(json_object_get(*out, "revoked")) > 0 || block)
        return 0;
    if (team || repo)
        return error_set(
            err, ERR_NOT_FOUND,
            "the %s \"%s\" has no live token, so nothing was revoked; see: writ token list",
            team ? "team" : "repository", team ? team : json_peek_text(body, "repo"));
    return actor ? check_actor_exists(session, actor, err) : 0;
}

static void print_outcome(const json_t *reply)
{
    size_t tokens = json_array_size(json_object_get(reply, "revoked"));
    size_t runs = json_array_size(json_object_get(reply, "runs_ended"));
    printf("Revoked %zu token%s and any descendants, and ended %zu run%s.\n", tokens,
           output_plural(tokens), runs, output_plural(runs));

    const char *blocked = json_peek_text(json_object_get(reply, "blocked"), "actor");
    if (blocked[0])
        output_line(stdout, "No token can be minted for %s until: writ token unblock %s", blocked,
                    blocked);

    const json_t *commits = json_object_get(reply, "commits");
    if (json_array_size(commits) == 0)
        return;
    CLEANUP(table_done) struct table table = table_with_headings("PUBLISHED\tBRANCH\tACTOR\tREPO");
    for (size_t i = 0; i < json_array_size(commits); i++) {
        const json_t *commit = json_array_get(commits, i);
        table_printf(&table, "%.12s", json_peek_text(commit, "commit"));
        table_add_member(&table, commit, "branch");
        table_add_member(&table, commit, "actor");
        table_add_member(&table, commit, "repo");
    }
    table_print(&table);
}

static int run(const struct arguments *arguments, struct error *err)
{
    size_t choices = arguments->operands.count + arguments_have(arguments, "--actor") +
                     arguments_have(arguments, "--team") + arguments_have(arguments, "--repo") +
                     arguments_have(arguments, "--all");
    if (choices != 1)
        return error_set(err, ERR_USAGE,
                         "expected either ID or --actor NAME, --team NAME, --repo DIR or --all");
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(json_free) json_t *reply = NULL;
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        send_revocation(arguments, &session, &reply, err) < 0)
        return -1;
    if (!output_json(arguments, reply))
        print_outcome(reply);
    return show_unanswered(reply);
}

const struct verb verb_token_revoke = {
    .name = "token revoke",
    .summary = "Stop a token, its descendants and their runs",
    .details = "It returns once the runs have ended, and lists the commits that they published.\n"
               "If a run does not answer, it names the run and exits 1; the revocation stands.\n",
    .examples = "writ token revoke --actor lead\n"
                "writ token revoke 3f9a61 --reason 'stuck in a loop'\n"
                "writ token revoke --actor web --block --reason 'under review'\n",
    .syntax = {"[ID]", 0, 1, .flags = {flags}},
    .run = run,
};
