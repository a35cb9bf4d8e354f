#include "executor/paths/path_answer.h"

#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/path.h"
#include "executor/manifest/tool_configs.h"
#include "git/repo/checkout.h"

/* A run hides these after its walk, in each directory that it mounts read-only. */
char *path_answer_hidden_config(struct path_judge *judge, const char *path)
{
    if (path_below(judge->bounds.root, path))
        return NULL;
    CLEANUP(manifest_done) struct manifest mounts = {0};
    for (size_t len = 0; path[len];) {
        len = (size_t)(strchrnul(path + len + 1, '/') - path);
        CLEANUP(string_free) char *above = xstrndup(path, len);
        enum access access = cursor_access(path_judge_look(judge, above));
        struct stat status;
        if (access == ACCESS_WRITE)
            return NULL;
        if (access == ACCESS_READ &&
            (path[len] || (lstat(above, &status) == 0 && S_ISDIR(status.st_mode))))
            manifest_add(&mounts, MOUNT_READ, above, NULL);
    }
    size_t shown = mounts.mount_count;
    tool_configs_hide(&mounts, judge->bounds.toolchains, "/");
    for (size_t i = shown; i < mounts.mount_count; i++)
        if (path_below(path, mounts.mounts[i].path) || path_below(mounts.mounts[i].path, path))
            return xstrdup(mounts.mounts[i].path);
    return NULL;
}

static bool may_be_layered(const struct path_judge *judge, const char *path)
{
    const char *relative = path_below(judge->bounds.root, path);
    struct stat status;
    return relative && !strstr(path + strlen(judge->bounds.root), "/.git/") &&
           (lstat(path, &status) < 0 || checkout_is_mount_point(&status));
}

static bool is_built_in(const struct path_rule *rule)
{
    return rule && (rule->why || rule->hops > 0);
}

static void answer_name(struct path_judge *judge, enum action action, const char *path,
                        struct path_answer *out)
{
    *out = (struct path_answer){.path = path};
    path_judge_explain(judge, action, path, &out->decision);
    if (out->decision.effect == EFFECT_DENY)
        out->is_layered =
            path_judge_decide(judge, action, path).only_obeyed && may_be_layered(judge, path);

    const struct cursor *cursor = path_judge_look(judge, path);
    out->personal = cursor_is_personal(cursor);
    out->obeyed = cursor->obeyed != NULL;
    out->is_built_in = cursor->reserved || is_built_in(cursor->read_denial) ||
                       (action == ACTION_WRITE &&
                        (is_built_in(cursor->write_denial) || is_built_in(cursor_obeyed(cursor))));
}

void path_answer_find(struct path_judge *judge, enum action action, const struct strings *names,
                      struct path_answer *out)
{
    const char *real = names->items[names->count - 1];
    answer_name(judge, action, real, out);
    for (size_t i = 0; i + 1 < names->count && out->decision.effect != EFFECT_DENY; i++) {
        const struct cursor *cursor = path_judge_look(judge, names->items[i]);
        if (!cursor->read_denial && !cursor->reserved)
            continue;
        struct path_answer of_link;
        answer_name(judge, action, names->items[i], &of_link);
        if (of_link.decision.effect < out->decision.effect)
            *out = of_link;
    }
    if (out->decision.effect == EFFECT_DENY)
        return;
    CLEANUP(string_free) char *hidden = path_answer_hidden_config(judge, real);
    if (hidden && path_below(hidden, real))
        *out = (struct path_answer){
            {EFFECT_DENY, "a built-in rule",
             .reason = "it is a tool's configuration with a credential in it, which no run sees"},
            real,
            .is_built_in = true};
}

void path_answer_describe(const struct path_answer *answer, const struct path_judge *judge,
                          json_t *question)
{
    json_put(question, "resource", json_bytes(path_judge_spell(judge, answer->path)));
    json_put(question, "root", json_bytes(judge->bounds.root));
    json_put(question, "personal", json_boolean(answer->personal));
    json_put(question, "obeyed", json_boolean(answer->obeyed));
}
