#include "executor/manifest/caches.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"
#include "policy/pattern/glob.h"
#include "policy/rules/preset.h"

const char *const caches_of_builds[] = {
    ".cache/go-build",
    ".cache/ccache",
    ".ccache",
    ".cache/sccache",
    ".cache/zig",
    ".gradle/caches/build-cache-1",
    NULL,
};

/* Variables that move a directory. Inside they are not set, so tools look in the usual place. */
static const struct {
    const char *variable;
    const char *usual;
} moves[] = {
    {"GOMODCACHE", "go/pkg/mod"},       {"GOPATH", "go"},
    {"CARGO_HOME", ".cargo"},           {"GRADLE_USER_HOME", ".gradle"},
    {"npm_config_cache", ".npm"},       {"NPM_CONFIG_CACHE", ".npm"},
    {"PNPM_HOME", ".local/share/pnpm"}, {"PIP_CACHE_DIR", ".cache/pip"},
    {"UV_CACHE_DIR", ".cache/uv"},      {"PLAYWRIGHT_BROWSERS_PATH", ".cache/ms-playwright"},
    {"XDG_CACHE_HOME", ".cache"},       {"XDG_DATA_HOME", ".local/share"},
};

void caches_list_known(struct strings *out)
{
    for (const char *const *member = preset_set_members(SET_CACHES); *member; member++)
        strings_add(out, *member + strlen("~/"));
    strings_add_each(out, caches_of_builds);
}

/* By this process's own variables: those of a nested run's caller are a worker's. */
static char *spell(const char *home, const char *path)
{
    for (size_t i = 0; i < COUNT(moves); i++) {
        const char *below = path_below(moves[i].usual, path);
        const char *moved = below ? getenv(moves[i].variable) : NULL;
        if (moved && moved[0] == '/')
            return path_join(moved, below);
    }
    return path_join(home, path);
}

/* Most are missing, and realpath() would take a call for each name to find that out. */
static char *locate(const char *home, const char *path)
{
    CLEANUP(string_free) char *spelled = spell(home, path);
    return access(spelled, F_OK) == 0 ? realpath(spelled, NULL) : NULL;
}

static bool is_granted(const struct path_judge *judge, const char *path)
{
    struct error ignored;
    CLEANUP(request_done) struct request request = {0};
    struct anchors anchors = {judge->bounds.root, judge->bounds.home};
    return request_make(ACTION_READ, path, &anchors, &request, &ignored) == 0 &&
           grant_effect(judge->grant, &request) == EFFECT_ALLOW;
}

static bool is_free_of_denies(struct path_judge *judge, const char *path)
{
    const struct cursor *cursor = path_judge_look(judge, path);
    bool holds_reserved = false;
    for (size_t i = 0; i < cursor->thread_count; i++)
        holds_reserved |= cursor->threads[i].rule->role == ROLE_RESERVED;
    return !cursor->read_denial && !cursor->reserved && !holds_reserved &&
           !path_judge_denies_below(judge, ACTION_READ, path);
}

bool caches_may_read(struct path_judge *judge, const char *inside)
{
    return is_granted(judge, inside) && is_free_of_denies(judge, inside);
}

void caches_find(struct path_judge *judge, struct cache_rights *out)
{
    const struct path_bounds *bounds = &judge->bounds;
    const struct grant *grant = judge->grant;
    CLEANUP(strings_done) struct strings paths = {0};
    for (const struct layer *layer = grant->layers; layer < grant->layers + grant->layer_count;
         layer++)
        for (const struct rule *rule = layer->rules; rule < layer->rules + layer->rule_count;
             rule++)
            if (path_rules_is_cache(rule))
                strings_adopt(&paths, glob_unescape(span_of(rule->pattern + strlen("~/"))));
    strings_sort_unique(&paths);

    for (size_t i = 0; i < paths.count; i++) {
        CLEANUP(string_free) char *inside = path_join(bounds->home, paths.items[i]);
        CLEANUP(string_free) char *users = locate(bounds->home, paths.items[i]);
        if (users && (path_below(users, bounds->home) || path_below(bounds->root, users) ||
                      !is_free_of_denies(judge, users)))
            continue;
        if (!users || caches_may_read(judge, inside))
            *APPEND(out->items, out->count) =
                (struct cache_right){xstrdup(paths.items[i]), TAKE(users)};
    }
}

bool caches_lie_in_private_home(const struct manifest *manifest, const char *path,
                                const char *private_home)
{
    const struct mount *outer = manifest_find(manifest, manifest->mount_count, path);
    return outer && strcmp(outer->source, private_home) == 0 &&
           !manifest_has_mount_below(manifest, path);
}

bool cache_rights_contain(const struct cache_rights *rights, const char *path)
{
    for (size_t i = 0; i < rights->count; i++)
        if (strcmp(rights->items[i].path, path) == 0)
            return true;
    return false;
}

void cache_rights_done(struct cache_rights *rights)
{
    for (size_t i = 0; i < rights->count; i++) {
        free(rights->items[i].path);
        free(rights->items[i].users);
    }
    free(rights->items);
    *rights = (struct cache_rights){0};
}
