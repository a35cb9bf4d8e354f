#include "executor/workspace/inherit/overlay_fit.h"

#include "base/alloc.h"
#include "base/path.h"
#include "executor/workspace/inherit/placing.h"
#include "git/repo/checkout.h"
#include "policy/rules/preset.h"

/* A snapshot leaves out the built-in secret names, and no others. */
static bool denies_further_secrets(const struct grant *grant)
{
    for (const struct layer *layer = grant->layers; layer < grant->layers + grant->layer_count;
         layer++)
        for (const struct rule *rule = layer->rules; rule < layer->rules + layer->rule_count;
             rule++)
            if (rule->personal && !preset_set_has(SET_SECRET_FILES, rule->pattern))
                return true;
    return false;
}

bool overlay_fit_reads_all(struct path_judge *judge, const struct overlay *overlay)
{
    CLEANUP(string_free) char *path = path_join(judge->bounds.root, overlay->path);
    return path_judge_reads_all(judge, path) &&
           !(overlay->is_included && denies_further_secrets(judge->grant));
}

static bool has_place(const char *root, const struct overlay *overlay)
{
    CLEANUP(string_free) char *parent = path_parent(overlay->path);
    /* A package's directory is missing on another branch, and an ignored one from the start. */
    return placing_look(root, overlay->path) != OCCUPANCY_TAKEN &&
           (checkout_has(root, parent) || strcmp(path_name(overlay->path), "node_modules") != 0);
}

enum overlay_fit overlay_fit_of(const struct inheritor *inheritor, const struct overlay *overlay,
                                struct plan *plan)
{
    const struct manifest *manifest = &plan->manifest;
    const char *root = inheritor->origins->bounds.root;
    CLEANUP(string_free) char *path = path_join(root, overlay->path);
    const struct cursor *cursor = path_judge_look(plan->judge, path);
    bool is_obeyed = cursor_obeyed(cursor) != NULL;
    if ((cursor_access(cursor) == ACCESS_NONE && !cursor_may_rise(cursor)) ||
        !has_place(root, overlay))
        return FIT_NONE;

    const struct mount *outer = manifest_find(manifest, manifest->mount_count, path);
    if (!inheritor->can_overlay || is_obeyed || !outer || !mount_is_bound(outer) ||
        !overlay_fit_reads_all(plan->judge, overlay))
        return FIT_COPY;
    return outer->kind == MOUNT_WRITE ? FIT_WRITABLE : FIT_READ_ONLY;
}
