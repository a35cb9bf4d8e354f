#include "cli/mcp/tools.h"

#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/kit/lookup.h"
#include "cli/kit/output.h"
#include "cli/token/mint.h"
#include "cli/token/token_check.h"
#include "cli/token/wallet.h"
#include "executor/run/run.h"
#include "tokens/token.h"

#define LIST_LIMIT "100"

/* Makes the session act with the token that `input` names, which must descend from its own. */
static int become_child(struct session *session, json_t *input, struct error *err)
{
    const char *id = json_string_value(json_object_get(input, "token_id"));
    CLEANUP(claims_done) struct claims own = {0};
    if (token_peek(span_of(session->token), &own, err) < 0)
        return -1;
    if (id && strcmp(id, own.id) != 0) {
        CLEANUP(string_free) char *path = NULL;
        CLEANUP(secret_free) char *token = NULL;
        CLEANUP(claims_done) struct claims child = {0};
        /* Both are unverified, so the server vouches for ours here, and for the child's on use. */
        if (wallet_path(id, &path, err) < 0 || session_get(session, "/v1/whoami", NULL, err) < 0)
            return -1;
        if (wallet_get(path, &token, err) < 0 || token_peek(span_of(token), &child, err) < 0 ||
            !strings_contain(&child.ancestors, own.id))
            return error_set(err, ERR_NOT_FOUND,
                             "%s is not the whole id of an unexpired token from `delegate`", id);
        secret_free(&session->token);
        session->token = TAKE(token);
    }
    json_object_del(input, "token_id");
    return 0;
}

static int whoami(struct session *session, json_t *input, json_t **out, struct error *err)
{
    (void)input;
    return session_get(session, "/v1/whoami", out, err);
}

static int check(struct session *session, json_t *input, json_t **out, struct error *err)
{
    if (become_child(session, input, err) < 0)
        return -1;
    if (strcmp(json_peek_text(input, "action"), "exec") == 0)
        json_put(input, "sandboxed", json_true());
    return token_check(session, input, out, err);
}

/* Moves the signed token out of a reply, and so out of the model's context. */
static int put_away(json_t *reply, struct error *err)
{
    CLEANUP(string_free) char *path = NULL;
    if (wallet_path(json_peek_text(reply, "id"), &path, err) < 0 ||
        wallet_put(path, json_peek_text(reply, "token"), err) < 0)
        return -1;
    json_object_del(reply, "token");
    json_put(reply, "token_file", json_bytes(path));
    return 0;
}

static int delegate(struct session *session, json_t *input, json_t **out, struct error *err)
{
    if (mint_token(session, input, out, err) < 0)
        return -1;
    if (put_away(*out, err) == 0)
        return 0;
    mint_withdraw(session, *out, "it could not be stored");
    return -1;
}

static int run(struct session *session, json_t *input, json_t **out, struct error *err)
{
    if (strspn(json_peek_text(input, "command"), "-+") > 0)
        return error_set(err, ERR_USAGE, "the command must not start with an option");
    if (become_child(session, input, err) < 0)
        return -1;
    client_disconnect(session->client);
    CLEANUP(string_free) char *script = xstrdup(json_peek_text(input, "command"));
    char *words[] = {"bash", "-c", script, NULL};
    CLEANUP(string_free) char *name = xasprintf("mcp-%d", getppid());
    const json_t *patience = json_object_get(input, "wait_seconds");
    struct run_options options = {
        .token = session->token,
        .command = {words, COUNT(words) - 1},
        .worktree = json_string_value(json_object_get(input, "worktree")),
        .session = name,
        .session_per_worktree = true,
        .owner = getppid(),
        .cd = json_is_integer(patience) && json_integer_value(patience) == 0 ? CD_FOLLOW : CD_KEEP,
        .timeout_ms = output_number(input, "timeout_seconds") * 1000,
    };
    CLEANUP(run_result_done) struct run_result result = run_execute(&options, NULL);
    *out = TAKE(result.report);
    return 0;
}

static int list_tokens(struct session *session, json_t *input, json_t **out, struct error *err)
{
    CLEANUP(string_free) char *after = text_percent_encode(json_peek_text(input, "after"));
    CLEANUP(string_free)
    char *path = xasprintf("/v1/tokens?limit=" LIST_LIMIT "%s%s", after[0] ? "&after=" : "", after);
    return session_get(session, path, out, err);
}

/* POSTs the rest of `input` to /v1/COLLECTION/ID/ACTION, where the field `key` has the id. */
static int act_on(struct session *session, json_t *input, const char *collection, const char *key,
                  const char *action, json_t **out, struct error *err)
{
    CLEANUP(string_free) char *id = text_percent_encode(json_peek_text(input, key));
    CLEANUP(string_free) char *path = xasprintf("/v1/%s/%s/%s", collection, id, action);
    json_object_del(input, key);
    return session_post(session, path, input, out, err);
}

static int grant(struct session *session, json_t *input, json_t **out, struct error *err)
{
    if (act_on(session, input, "tokens", "token_id", "grant", out, err) < 0)
        return -1;
    return put_away(*out, err);
}

static int renew(struct session *session, json_t *input, json_t **out, struct error *err)
{
    if (act_on(session, input, "tokens", "token_id", "renew", out, err) < 0)
        return -1;
    return put_away(*out, err);
}

static int revoke_token(struct session *session, json_t *input, json_t **out, struct error *err)
{
    return act_on(session, input, "tokens", "token_id", "revoke", out, err);
}

static int list_approvals(struct session *session, json_t *input, json_t **out, struct error *err)
{
    (void)input;
    return session_get(session, "/v1/approvals?state=pending&limit=" LIST_LIMIT, out, err);
}

static int approve(struct session *session, json_t *input, json_t **out, struct error *err)
{
    return act_on(session, input, "approvals", "approval_id", "approve", out, err);
}

static int deny(struct session *session, json_t *input, json_t **out, struct error *err)
{
    return act_on(session, input, "approvals", "approval_id", "deny", out, err);
}

/* clang-format off */
#define FIELDS(...) (const struct mcp_field[]){__VA_ARGS__, {0}}
#define NO_FIELDS (const struct mcp_field[]){{0}}
#define AS_CHILD {"token_id", FIELD_TEXT, OPTIONAL, "An id from delegate; default: your own token"}
#define CHILD {"token_id", FIELD_TEXT, REQUIRED, "The id of a token that descends from yours"}
#define APPROVAL {"approval_id", FIELD_TEXT, REQUIRED, "An id from list_approvals"}
#define REASON {"reason", FIELD_TEXT, OPTIONAL, "Why, for the audit log and for those it affects"}
#define JOB {"job", FIELD_NUMBER, REQUIRED, "The number that run gave"}
#define PATIENCE {"wait_seconds", FIELD_NUMBER, OPTIONAL, "How long to wait for its end; default 45"}

const struct mcp_tool mcp_tools[] = {
    {"whoami", "Show your token: its rights, budgets and expiry.",
     NO_FIELDS, whoami, .only_looks = true},
    {"check", "Ask whether something would be allowed, and which rule says so. Nothing is done.",
     FIELDS({"action", FIELD_TEXT, REQUIRED, "Such as exec, read, write, commit, branch or net"},
            {"resource", FIELD_TEXT, REQUIRED, "A shell line, a path, a branch or a host"},
            AS_CHILD),
     check, .only_looks = true},
    {"delegate",
     "Mint a child token for a sub-agent, with no more than your own rights, and get its id. "
     "A right is ACTION:PATTERN, such as write:src/** or net:example.com.",
     FIELDS({"actor", FIELD_TEXT, REQUIRED, "The sub-agent's name"},
            {"preset", FIELD_TEXT, OPTIONAL, "Starting rights: workspace (default), edit, read-only or none"},
            {"worktree", FIELD_TEXT, OPTIONAL, "Limit it to this worktree and its branch writ/NAME"},
            {"own", FIELD_LIST, OPTIONAL, "The only paths that it may commit; no other token may own them"},
            {"allow", FIELD_LIST, OPTIONAL, "Rights to add"},
            {"ask", FIELD_LIST, OPTIONAL, "Rights that need approval"},
            {"deny", FIELD_LIST, OPTIONAL, "Rights to take away"},
            {"only", FIELD_LIST, OPTIONAL, "Rights that replace the preset's for their action"},
            {"unlisted", FIELD_TEXT, OPTIONAL, "For what it does not name: deny (default) or ask"},
            {"replace", FIELD_SWITCH, OPTIONAL, "First revoke this actor's earlier token"},
            {"ttl_seconds", FIELD_NUMBER, OPTIONAL, "Its lifetime; default 3600"},
            {"max_runs", FIELD_NUMBER, OPTIONAL, "Runs that it and its descendants may start"},
            {"max_requests", FIELD_NUMBER, OPTIONAL, "Requests that it and its descendants may send with a secret"},
            {"max_children", FIELD_NUMBER, OPTIONAL, "Tokens that it and its descendants may mint"}),
     delegate, .kind = TOOL_PLAIN},
    {"run",
     "Run a bash line in a sandboxed git worktree, and publish its commits. The directory, "
     "/tmp and background processes last from call to call, for each token and worktree. "
     "If it has not ended in time, or is waiting for approval, you get a job number for wait and stop. "
     "Set wait_seconds to 0 to start several at once.",
     FIELDS({"command", FIELD_TEXT, REQUIRED, "The line"},
            AS_CHILD,
            {"worktree", FIELD_TEXT, OPTIONAL, "Where to run; a missing one is created"},
            {"timeout_seconds", FIELD_NUMBER, OPTIONAL, "Stop the command after this long"},
            PATIENCE),
     run, .kind = TOOL_RUN},
    {"wait", "Wait for a job, and get its new output and, once it has ended, its report.",
     FIELDS(JOB, PATIENCE), .kind = TOOL_WAIT, .only_looks = true},
    {"stop", "End a job. Its token stays live.", FIELDS(JOB), .kind = TOOL_STOP},
    {"list_tokens", "List your token and its live descendants.",
     FIELDS({"after", FIELD_TEXT, OPTIONAL, "The `next` of the page before"}),
     list_tokens, .only_looks = true},
    {"grant", "Add rights of yours to a child token.",
     FIELDS(CHILD, {"allow", FIELD_LIST, REQUIRED, "Rights to add"}), grant, .kind = TOOL_PLAIN},
    {"renew", "Set a new expiry for a live child token.",
     FIELDS(CHILD, {"ttl_seconds", FIELD_NUMBER, REQUIRED, "From now"}), renew, .kind = TOOL_PLAIN},
    {"revoke", "Stop a token, its descendants and their runs, and list what they published.",
     FIELDS(CHILD, REASON), revoke_token, .kind = TOOL_PLAIN},
    {"list_approvals", "List what is waiting for approval, and whether you may approve it.",
     NO_FIELDS, list_approvals, .only_looks = true},
    {"approve", "Let a descendant do what it asked for. You must be allowed it outright.",
     FIELDS(APPROVAL, {"scope", FIELD_TEXT, OPTIONAL, "once (default), or token: for that token's life"},
            REASON),
     approve, .kind = TOOL_PLAIN},
    {"deny", "Refuse what a descendant asked for.", FIELDS(APPROVAL, REASON), deny,
     .kind = TOOL_PLAIN},
    {0},
};
/* clang-format on */
