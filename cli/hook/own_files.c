#include "cli/hook/own_files.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "tokens/secret.h"

/* In $WRIT_HOME: for each shared file, a link to the repository that made it. */
#define OWNERS "plans"

/* What follows `directory` in `path`, with the links of the directory followed; or NULL. */
static const char *below_real(const char *directory, const char *path)
{
    CLEANUP(string_free) char *real = checkout_resolve("/", directory);
    return path_below(real, path);
}

static bool is_of_project(const struct hook_caller *caller, const char *projects, const char *name)
{
    const struct hook_protocol *hook = caller->agent->hook;
    const char *transcript = caller->transcript ? path_below(projects, caller->transcript) : NULL;
    if (!transcript && caller->transcript)
        transcript = below_real(projects, caller->transcript);
    if (transcript && path_below(name, transcript))
        return true;
    const char *const directories[] = {caller_project(caller), caller->worktree->root,
                                       caller->repo};
    for (size_t i = 0; hook->name_project && i < COUNT(directories); i++) {
        CLEANUP(string_free) char *own = hook->name_project(directories[i]);
        if (strcmp(own, name) == 0)
            return true;
    }
    return false;
}

static bool take_shared(const struct hook_caller *caller, enum action action, const char *path)
{
    struct error err;
    CLEANUP(string_free) char *writ_home = NULL;
    if (home_of_writ(&writ_home, &err) < 0)
        return false;
    CLEANUP(string_free) char *name = secret_hash_hex(span_of(path));
    CLEANUP(string_free) char *owners = path_join(writ_home, OWNERS);
    if (access(path, F_OK) < 0)
        return action == ACTION_READ ||
               (directory_make(owners, &err) == 0 && link_replace(owners, name, caller->repo) == 0);
    CLEANUP(string_free) char *owner = link_read(owners, name);
    return owner && strcmp(owner, caller->repo) == 0;
}

static bool matches(const char *glob, const char *relative)
{
    return relative && fnmatch(glob, relative, FNM_PATHNAME | FNM_PERIOD) == 0;
}

bool own_files_admit(const struct hook_caller *caller, enum action action, const char *path)
{
    struct error ignored;
    const struct hook_protocol *hook = caller->agent->hook;
    CLEANUP(string_free) char *home = NULL;
    if (!hook->own_files || path_below(caller->worktree->root, path) ||
        agent_find_home(caller->agent, &home, &ignored) < 0)
        return false;
    CLEANUP(string_free) char *projects = path_join(home, hook->projects);

    for (const struct own_files *files = hook->own_files; files->glob; files++) {
        if (action == ACTION_WRITE && !files->writable)
            continue;
        if (files->place == OWN_SHARED) {
            if (matches(files->glob, below_real(home, path)))
                return take_shared(caller, action, path);
            continue;
        }
        CLEANUP(string_free)
        char *top = files->place == OWN_TEMPORARY ? hook->find_temporary() : xstrdup(projects);
        const char *relative = below_real(top, path);
        const char *slash = relative ? strchr(relative, '/') : NULL;
        CLEANUP(string_free)
        char *name = slash ? xstrndup(relative, (size_t)(slash - relative)) : NULL;
        if (name && matches(files->glob, slash + 1) && is_of_project(caller, projects, name))
            return true;
    }
    return false;
}
