#include "executor/paths/host_judge.h"

#include "base/alloc.h"
#include "base/home.h"
#include "base/path.h"
#include "base/text.h"
#include "executor/lease/tables.h"
#include "executor/paths/toolchains.h"
#include "git/repo/checkout.h"

int host_judge_fetch_grant(struct client *client, const char *token, const char *repo,
                           const struct project *project, int timeout_ms, struct grant **out,
                           struct error *err)
{
    CLEANUP(buf_done) struct buf path = {0};
    CLEANUP(buf_done) struct buf rights = {0};
    CLEANUP(json_free) json_t *fields = json_object();
    project_put_rights(&(struct project){.deny = project->deny}, fields);
    if (project->deny.count > 0)
        json_write(&rights, json_object_get(fields, "project"));
    buf_add_text(&path, "/v1/grant");
    text_add_parameter(&path, "repo", repo);
    text_add_parameter(&path, "project", rights.data);
    CLEANUP(json_free) json_t *reply = NULL;
    CLEANUP(string_free) char *known_tables = tables_list();
    struct client_request call = {"GET", path.data, .bearer = token, .timeout_ms = timeout_ms,
                                  .known_tables = known_tables};
    if (client_call(client, &call, &reply, err) < 0)
        return -1;
    return tables_read_grant(json_object_get(reply, "grant"), out, err);
}

/* The main checkout tells what git would obey there. No file is there yet, so none is personal. */
static void move_to_future(struct host_judge *judge, const char *name)
{
    struct path_bounds *bounds = &judge->origins->bounds;
    judge->future_root = path_join(bounds->siblings, name);
    for (size_t i = 0; i < bounds->hooks->count; i++)
        strings_adopt(
            &judge->future_hooks,
            path_join(judge->future_root, path_below(bounds->root, bounds->hooks->items[i])));
    bounds->root = judge->future_root;
    bounds->hooks = &judge->future_hooks;
}

int host_judge_open(const struct host_judge_setting *setting, struct host_judge *out,
                    struct error *err)
{
    if (host_judge_fetch_grant(setting->client, setting->token,
                               setting->claims->repo ? NULL : setting->repo, setting->project,
                               setting->timeout_ms, &out->grant, err) < 0 ||
        (setting->must_enter &&
         grant_require(out->grant, ACTION_WORKTREE, setting->worktree, NULL, err) < 0) ||
        home_of_writ_prepare(&out->writ_home, err) < 0)
        return -1;
    if (out->grant->home)
        out->home = checkout_resolve("/", out->grant->home);
    else if (home_of_user(&out->home, err) < 0)
        return -1;

    struct worktree_options options = {setting->repo, setting->is_future ? "." : setting->worktree,
                                       out->writ_home, .backend = &backend_native,
                                       .only_looks = true};
    if (worktree_open(&options, &out->worktree, err) < 0)
        return -1;
    out->origins = origins_new(out->worktree, out->home, out->writ_home);
    toolchains_find(out->origins, &out->toolchains);
    if (setting->is_future)
        move_to_future(out, setting->worktree);
    if (!setting->has_baseline)
        out->origins->bounds.baseline = NULL;
    return path_judge_open(out->grant, &out->origins->bounds, &out->paths, err);
}

void host_judge_done(struct host_judge *judge)
{
    path_judge_done(&judge->paths);
    origins_free(&judge->origins);
    toolchains_done(&judge->toolchains);
    worktree_close(&judge->worktree);
    grant_free(&judge->grant);
    string_free(&judge->home);
    string_free(&judge->writ_home);
    string_free(&judge->future_root);
    strings_done(&judge->future_hooks);
}
