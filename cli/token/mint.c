#include "cli/token/mint.h"

#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/home.h"
#include "base/text.h"
#include "cli/kit/dead_runs.h"
#include "cli/token/mint_warnings.h"
#include "cli/token/repo_rights.h"
#include "executor/lease/possession.h"
#include "git/repo/repository.h"
#include "policy/rules/preset.h"

#define DEFAULT_TTL_MS 3600000
#define PUBLISH_MARGIN_MS 60000

const struct flag mint_flags[] = {
    {"--preset", FLAG_TEXT, "NAME",
     "workspace (default), read-only, edit, full-access, claude, codex, gemini, "
     "opencode or none"},
    {"--allow", FLAG_LIST, "RIGHT", "add a right, such as net:example.com or 'delegate:*'"},
    {"--ask", FLAG_LIST, "RIGHT", "require approval for a right"},
    {"--deny", FLAG_LIST, "RIGHT", "take a right away"},
    {"--only", FLAG_LIST, "RIGHT", "replace the preset's rights for that action"},
    {"--repo", FLAG_TEXT, "DIR", "the repository; default: the parent's, else the current one"},
    {"--worktree", FLAG_TEXT, "NAME", "limit it to this worktree and its branch"},
    {"--own", FLAG_LIST, "PATH", "commit only here, and keep other tokens from owning it"},
    {"--replace", FLAG_SWITCH, NULL, "first revoke the actor's earlier token"},
    {"--team", FLAG_LIST, "NAME", "the same as --allow team:NAME"},
    {"--unlisted", FLAG_TEXT, "EFFECT", "for what it does not name: deny (default) or ask"},
    {"--delegate-only", FLAG_SWITCH, NULL, "it may pass its rights on, but not use them"},
    {"--bind", FLAG_SWITCH, NULL, "make it useless without your key"},
    {"--bind-to", FLAG_TEXT, "KEY", "the same for another's, as `writ token key` prints it"},
    {"--ttl", FLAG_DURATION, "TIME", "its lifetime, such as 30m; default: 1h"},
    {"--max-runs", FLAG_NUMBER, "N", "runs that it and its descendants may start"},
    {"--max-children", FLAG_NUMBER, "N", "tokens that it and its descendants may mint"},
    {"--max-requests", FLAG_NUMBER, "N",
     "requests that it and its descendants may send with a secret"},
    {"--memory", FLAG_TEXT, "SIZE", "bound each run's memory, such as 2G"},
    {"--pids", FLAG_NUMBER, "N", "bound each run's processes and threads"},
    {"--cpu", FLAG_TEXT, "N", "bound each run's processors, such as 1.5"},
    {0},
};

static void append(json_t *request, const char *field, const char *text)
{
    if (!json_object_get(request, field))
        json_put(request, field, json_array());
    json_array_append_new(json_object_get(request, field), json_bytes(text));
}

void mint_request_allow(json_t *request, const char *action, const char *resource)
{
    CLEANUP(string_free) char *right = xasprintf("%s:%s", action, resource);
    append(request, "allow", right);
}

void mint_request_set_ttl(json_t *request, int64_t ttl_ms)
{
    json_put(request, "ttl_seconds", json_integer((ttl_ms + 999) / 1000));
}

void mint_request_allow_model(json_t *request, const char *secret)
{
    CLEANUP(strings_done) struct strings rights = {0};
    preset_list_routes(secret, &rights);
    for (size_t i = 0; i < rights.count; i++)
        append(request, "allow", rights.items[i]);
}

void mint_request_cover(json_t *request, int64_t timeout_ms)
{
    if (!json_object_get(request, "ttl_seconds"))
        mint_request_set_ttl(request, MAX(DEFAULT_TTL_MS, timeout_ms + PUBLISH_MARGIN_MS));
}

/* A flag's field has its name: --max-runs is "max_runs". */
static void add_field(json_t *request, const struct argument *argument)
{
    CLEANUP(string_free) char *field = xstrdup(argument->flag->name + strlen("--"));
    for (char *dash; (dash = strchr(field, '-'));)
        *dash = '_';

    if (strcmp(field, "team") == 0)
        mint_request_allow(request, "team", argument->text);
    else if (strcmp(field, "bind_to") == 0)
        json_put(request, "dpop_jkt", json_bytes(argument->text));
    else if (strcmp(field, "ttl") == 0)
        mint_request_set_ttl(request, argument->number);
    else if (argument->flag->kind == FLAG_LIST)
        append(request, field, argument->text);
    else if (argument->flag->kind == FLAG_NUMBER)
        json_put(request, field, json_integer(argument->number));
    else
        json_put(request, field, argument->text ? json_bytes(argument->text) : json_true());
}

json_t *mint_request_from_flags(const struct arguments *arguments, const char *actor)
{
    json_t *request = json_object();
    json_put(request, "actor", json_bytes(actor));
    for (size_t i = 0; i < arguments->count; i++)
        if (flag_find(mint_flags, span_of(arguments->given[i].flag->name)))
            add_field(request, &arguments->given[i]);
    return request;
}

static int choose_repo(const json_t *request, const json_t *parent, char **out, struct error *err)
{
    CLEANUP(string_free) char *named = NULL;
    CLEANUP(string_free) char *inherited = json_to_bytes(json_object_get(parent, "repo"));
    if (json_get_text(request, "repo", OPTIONAL, &named, err) < 0)
        return -1;
    /* Without a look at the disk, since inside a sandbox the repository is out of sight. */
    if (inherited && (!named || strcmp(named, inherited) == 0)) {
        *out = TAKE(inherited);
        return 0;
    }
    if (repository_find(named ? named : ".", out, err) == 0)
        return 0;
    err->code = err->code == ERR_NOT_FOUND ? ERR_USAGE : err->code;
    return -1;
}

/* A null for the repository leaves it open. */
static int locate_repo(json_t *request, const json_t *parent, struct error *err)
{
    if (json_is_null(json_object_get(request, "repo")))
        return 0;
    CLEANUP(string_free) char *repo = NULL;
    if (choose_repo(request, parent, &repo, err) < 0)
        return -1;
    json_put(request, "repo", json_bytes(repo));

    CLEANUP(string_free) char *worktree = json_to_bytes(json_object_get(request, "worktree"));
    CLEANUP(string_free)
    char *branch = worktree ? repository_worktree_branch(repo, worktree) : NULL;
    if (branch && !json_object_get(request, "branch"))
        json_put(request, "branch", json_bytes(branch));
    return 0;
}

static int locate_home(json_t *request, const json_t *parent, struct error *err)
{
    const json_t *named = json_object_get(request, "home");
    const json_t *inherited = json_object_get(parent, "home");
    if (named && json_is_string(inherited) && !json_equal(named, inherited))
        return error_set(err, ERR_USAGE, "a child keeps its parent's home, %s; leave out --home",
                         json_string_value(inherited));
    CLEANUP(string_free) char *home = NULL;
    if (named || json_is_string(inherited))
        return 0;
    if (home_of_user(&home, err) < 0)
        return -1;
    json_put(request, "home", json_bytes(home));
    return 0;
}

static int bind_to_own_key(json_t *request, struct error *err)
{
    if (json_object_del(request, "bind") < 0)
        return 0;
    if (json_object_get(request, "dpop_jkt"))
        return error_set(err, ERR_USAGE, "give --bind or --bind-to, not both");
    CLEANUP(string_free) char *id = NULL;
    if (possession_key_id(&id, err) < 0)
        return -1;
    json_put(request, "dpop_jkt", json_bytes(id));
    return 0;
}

static int add_project(struct session *session, json_t *request, struct error *err)
{
    CLEANUP(string_free) char *repo = json_to_bytes(json_object_get(request, "repo"));
    CLEANUP(project_done) struct project project = {0};
    /* The token of its setup has rights of its own. */
    if (json_object_get(request, "project"))
        return 0;
    if (repo && repo_rights_load(repo, &project, err) < 0)
        return -1;
    project_put_rights(&project, request);
    if (project.withholds && !session->told_of_trust)
        text_print(stderr, "writ: %s\n", project_trust_notice(&project));
    session->told_of_trust |= project.withholds;
    return 0;
}

int mint_token(struct session *session, json_t *request, json_t **out, struct error *err)
{
    CLEANUP(json_free) json_t *parent = NULL;
    if (!session->is_fallback && session_get(session, "/v1/whoami", &parent, err) < 0)
        return -1;
    if (locate_repo(request, parent, err) < 0 || locate_home(request, parent, err) < 0 ||
        add_project(session, request, err) < 0 || bind_to_own_key(request, err) < 0)
        return -1;
    /* The token that owns these paths may be that of a dead run. */
    if (session_post(session, "/v1/tokens", request, out, err) < 0 &&
        (err->code != ERR_CONFLICT || !dead_runs_close_all(session) ||
         session_post(session, "/v1/tokens", request, out, err) < 0))
        return -1;
    mint_warnings_show(request, *out);
    return 0;
}

bool mint_withdraw(struct session *session, const json_t *minted, const char *reason)
{
    const char *id = json_peek_text(minted, "id");
    CLEANUP(string_free) char *path = xasprintf("/v1/tokens/%s/revoke", id);
    CLEANUP(json_free) json_t *body = json_pack("{s:s}", "reason", reason);
    struct error err;
    if (session->token && session_post(session, path, body, NULL, &err) == 0)
        return true;

    /* Our own credential may be gone or outdated, but a token may always revoke itself. */
    struct client_request request = {
        .method = "POST", .path = path, .bearer = json_peek_text(minted, "token"), .body = body};
    if (client_call(session->client, &request, NULL, &err) == 0 || err.code == ERR_REVOKED ||
        err.code == ERR_EXPIRED)
        return true;
    text_print(stderr, "writ: the token of %s is still live: %s\n  end it: writ token revoke %s\n",
               json_peek_text(minted, "actor"), err.message, id);
    return false;
}
