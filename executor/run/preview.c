#include "executor/run/preview.h"

#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "executor/run/admit.h"
#include "executor/run/launch.h"

static const char *const kind_names[] = {
    [MOUNT_HIDE] = "hidden",   [MOUNT_READ] = "read",   [MOUNT_WRITE] = "write",
    [MOUNT_SHARED] = "shared", [MOUNT_FRAME] = "frame", [MOUNT_SCRATCH] = "scratch",
    [MOUNT_LINK] = "link",     [MOUNT_PIN] = "pinned",
};

static int fetch_grant(struct run *run, struct error *err)
{
    CLEANUP(json_free) json_t *reply = NULL;
    struct client_request call = {"GET", "/v1/grant", .bearer = run->order.token};
    if (client_call(run->lease.client, &call, &reply, err) < 0 ||
        grant_from_json(json_object_get(reply, "grant"), &run->lease.first_grant, err) < 0)
        return -1;
    run->lease.grant = run->lease.first_grant;
    return grant_require(run->lease.grant, ACTION_WORKTREE, run->worktree_name, NULL, err);
}

/* The variables' values stay out, since they may be secrets. */
static json_t *describe(const struct manifest *manifest)
{
    json_t *mounts = json_array();
    for (size_t i = 0; i < manifest->mount_count; i++) {
        const struct mount *mount = &manifest->mounts[i];
        const char *source = strcmp(mount->path, mount->source) == 0 ? NULL : mount->source;
        json_array_append_new(mounts,
                              json_pack("{s:s, s:o, s:o}", "kind", kind_names[mount->kind], "path",
                                        json_bytes(mount->path), "source", json_bytes(source)));
    }
    CLEANUP(strings_done) struct strings names = {0};
    for (size_t i = 0; i < manifest->environment.count; i++) {
        const char *entry = manifest->environment.items[i];
        strings_add_span(&names, (struct span){entry, strcspn(entry, "=")});
    }
    strings_sort_unique(&names);
    return json_pack("{s:o, s:o, s:o}", "directory", json_bytes(manifest->directory), "mounts",
                     mounts, "variables", json_from_strings(&names));
}

int run_preview(const struct run_options *options, json_t **out, struct error *err)
{
    CLEANUP(run_done) struct run run = run_new(NULL, -1);
    run.order.token = xstrdup(options->token);
    run.order.worktree = xstrdup_optional(options->worktree);
    run.order.backend = xstrdup_optional(options->backend);
    run.order.team = xstrdup_optional(options->team);
    run.order.directory = getcwd(NULL, 0);
    for (char **entry = environ; *entry; entry++)
        strings_add(&run.order.environment, *entry);

    CLEANUP(plan_done) struct plan plan = {0};
    CLEANUP(buf_done) struct buf explanation = {0};
    if (run_resolve(&run, err) < 0 || fetch_grant(&run, err) < 0 ||
        run_plan(&run, &plan, err) < 0 ||
        run.backend->explain(&plan.manifest, &explanation, err) < 0)
        return -1;
    *out = describe(&plan.manifest);
    json_put(*out, "backend", json_string(run.backend->name));
    json_put(*out, "worktree", json_bytes(run.worktree_name));
    json_put(*out, "explanation", json_bytes(buf_text(&explanation)));
    return 0;
}
