#include "git/private/kept_config.h"

#include <strings.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "git/repo/beneath.h"
#include "git/repo/config.h"

#define CONFIG_MAX_BYTES (1 << 20)
#define SUBMODULE "[submodule \""

/* Only as git and we write a plain value. NULL if the line does not start with `key`. */
static char *value_of(const char *line, const char *key)
{
    if (strncasecmp(line, key, strlen(key)) != 0)
        return NULL;
    const char *value = line + strlen(key) + (line[strlen(key)] == '"');
    return xstrndup(value, strcspn(value, "\""));
}

/* We quote the user's value and git does not quote a plain path, which tells the two apart. */
static bool names_installed_hooks(const struct record *record, const char *line, const char *path)
{
    return !strpbrk(line, "\"\\") &&
           (path_below_any(&record->layered, path) || path_below_any(&record->hidden, path));
}

/* With the name marked active, git takes the address from .gitmodules. */
static void keep_submodule(const struct worktree *worktree, const char *name, struct buf *config)
{
    CLEANUP(string_free) char *head = xconcat("modules/", name, "/HEAD");
    CLEANUP(string_free) char *key = xconcat("submodule.", name, ".active");
    CLEANUP(buf_done) struct buf setting = {0};
    config_format(&setting, key, "true");
    if (!strstr(name, "..") && beneath_has(worktree->private_fd, head) &&
        !strstr(buf_text(config), setting.data))
        buf_add_text(config, setting.data);
}

char *kept_config_format(const struct worktree *worktree, struct buf *config)
{
    struct error ignored;
    CLEANUP(buf_done) struct buf old = {0};
    if (beneath_read(worktree->private_fd, "config", CONFIG_MAX_BYTES, &old, &ignored) < 0)
        buf_truncate(&old, 0);

    CLEANUP(string_free) char *installed = NULL;
    CLEANUP(string_free) char *submodule = NULL;
    struct span rest = buf_span(&old);
    for (struct span piece; span_next(&rest, '\n', &piece);) {
        CLEANUP(string_free) char *line = span_dup(piece);
        CLEANUP(string_free) char *hooks = value_of(line, "\thookspath = ");
        CLEANUP(string_free) char *active = value_of(line, "\tactive = ");
        if (line[0] == '[') {
            string_free(&submodule);
            submodule = value_of(line, SUBMODULE);
        } else if (hooks && !installed && names_installed_hooks(&worktree->record, line, hooks)) {
            installed = TAKE(hooks);
        } else if (submodule && active && strcmp(active, "true") == 0) {
            keep_submodule(worktree, submodule, config);
        }
    }
    if (installed)
        buf_printf(config, "[core]\n\thookspath = %s\n", installed);
    else if (worktree->cache.settings.hooks_path)
        config_format(config, "core.hookspath", worktree->cache.settings.hooks_path);
    return installed ? TAKE(installed) : xstrdup_optional(worktree->cache.settings.hooks_path);
}
