#include "executor/run/preview.h"

#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "executor/paths/host_judge.h"
#include "executor/run/manifest.h"

static const char *const kind_names[] = {
    [MOUNT_HIDE] = "hidden",   [MOUNT_READ] = "read",   [MOUNT_WRITE] = "write",
    [MOUNT_SHARED] = "shared", [MOUNT_FRAME] = "frame", [MOUNT_SCRATCH] = "scratch",
    [MOUNT_LINK] = "link",     [MOUNT_PIN] = "pinned",  [MOUNT_DEVICE] = "device",
};

static const char *kind_of(const struct mount *mount)
{
    return mount->guarded && !mount_is_moved(mount) && mount->kind == MOUNT_WRITE
               ? "guarded"
               : kind_names[mount->kind];
}

static int fetch_grant(struct lease *lease, const struct verified *verified, struct error *err)
{
    const char *repo = verified->claims.repo ? NULL : verified->repo;
    if (host_judge_fetch_grant(lease->client, lease->token, repo, &verified->project, 0,
                               &lease->first_grant, err) < 0)
        return -1;
    lease->grant = lease->first_grant;
    return grant_require(lease->grant, ACTION_WORKTREE, verified->worktree_name, NULL, err);
}

/* The variables' values stay out, since they may be secrets. */
static json_t *describe(const struct manifest *manifest,
                        const struct overlay_mounts *overlay_mounts)
{
    json_t *mounts = json_array();
    for (size_t i = 0; i < manifest->mount_count; i++) {
        const struct mount *mount = &manifest->mounts[i];
        const char *source = strcmp(mount->path, mount->source) == 0 ? NULL : mount->source;
        json_array_append_new(mounts,
                              json_pack("{s:s, s:o, s:o}", "kind", kind_of(mount), "path",
                                        json_bytes(mount->path), "source", json_bytes(source)));
    }
    for (const struct overlay_mount *overlay_mount = overlay_mounts->items;
         overlay_mount < overlay_mounts->items + overlay_mounts->count; overlay_mount++)
        if (overlay_mount->mount >= 0)
            json_array_append_new(mounts, json_pack("{s:s, s:o, s:o}", "kind", "overlay", "path",
                                                    json_bytes(overlay_mount->path), "source",
                                                    json_bytes(overlay_mount->lowers.items[0])));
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
    CLEANUP(order_done) struct order order = ORDER_INIT;
    order.token = xstrdup(options->token);
    order.worktree = xstrdup_optional(options->worktree);
    order.backend = xstrdup_optional(options->backend);
    order.team = xstrdup_optional(options->team);
    order.no_setup = true;
    order.directory = getcwd(NULL, 0);
    for (char **entry = environ; *entry; entry++)
        strings_add(&order.environment, *entry);

    CLEANUP(verified_done) struct verified verified = {0};
    if (run_verify(&order, NULL, &verified, err) < 0)
        return -1;
    struct caller caller = {.front = -1};
    CLEANUP(admitted_done)
    struct admitted admitted = {.lease = lease_new(verified.client, order.token)};
    CLEANUP(prepared_done) struct prepared prepared = PREPARED_INIT;
    CLEANUP(buf_done) struct buf explanation = {0};
    if (fetch_grant(admitted.lease, &verified, err) < 0 ||
        run_plan(&order, &caller, &verified, &admitted, &prepared, err) < 0 ||
        verified.backend->explain(&prepared.plan.manifest, &explanation, err) < 0)
        return -1;
    *out = describe(&prepared.plan.manifest, provision_overlay_mounts(prepared.provision));
    json_put(*out, "backend", json_string(verified.backend->name));
    json_put(*out, "worktree", json_bytes(verified.worktree_name));
    json_put(*out, "explanation", json_bytes(buf_text(&explanation)));
    return 0;
}
