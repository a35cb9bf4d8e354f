#include "git/publish/leftovers.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "git/private/submodules/submodules.h"
#include "git/publish/unpublished.h"
#include "git/repo/optional.h"
#include "git/repo/real_refs.h"
#include "git/repo/repository.h"

#define PATH_MAX_BYTES 4096

static bool is_absent(const char *path)
{
    return access(path, F_OK) < 0 && errno == ENOENT;
}

static enum whereabouts find_root(const char *state)
{
    struct error ignored;
    CLEANUP(buf_done) struct buf root = {0};
    CLEANUP(string_free) char *note = path_join(state, STATE_ROOT);
    bool is_known = file_read(note, PATH_MAX_BYTES, &root, &ignored) == 0 && root.len > 0;
    return is_known && is_absent(buf_text(&root)) ? WHEREABOUTS_UNREACHABLE : WHEREABOUTS_PRESENT;
}

static char *find_repo(const char *admin)
{
    CLEANUP(string_free) char *above = path_parent(admin);
    CLEANUP(string_free)
    char *common =
        strcmp(path_name(admin), ".git") != 0 && strcmp(path_name(above), "worktrees") == 0
            ? path_parent(above)
            : xstrdup(admin);
    return repository_of_common(common);
}

bool leftover_may_hold_commits(const char *state)
{
    struct error unknown;
    CLEANUP(record_done) struct record record = {0};
    CLEANUP(fd_close) int top = open(state, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(fd_close) int private = openat(top, "git", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (private < 0)
        return errno != ENOENT;
    CLEANUP(string_free) char *states = path_join(state, SUBMODULE_STATES);
    CLEANUP(strings_done) struct strings ids = {0};
    if (record_load(state, &record, &unknown) < 0 || directory_list(states, &ids, &unknown) < 0)
        return true;
    for (size_t i = 0; i < ids.count; i++) {
        CLEANUP(string_free) char *submodule = path_join(states, ids.items[i]);
        if (leftover_may_hold_commits(submodule))
            return true;
    }
    return record.intent_new || unpublished_may_exist(top, private, record.synced);
}

void leftover_read(const char *state, struct leftover *out)
{
    struct error ignored;
    CLEANUP(record_done) struct record record = {0};
    *out = (struct leftover){0};
    if (record_load(state, &record, &ignored) < 0)
        return;
    if (!record.admin) {
        out->whereabouts = find_root(state);
        return;
    }
    out->repo = find_repo(record.admin);
    CLEANUP(string_free) char *id = state_read_id(record.admin);
    if (optional_equal(id, path_name(state)) || (!id && !is_absent(record.admin)))
        return;
    /* A new clone may stand where a repository was that has only moved. */
    CLEANUP(string_free)
    char *pins = out->repo ? xconcat("refs/writ/keep/", path_name(state), "/synced") : NULL;
    CLEANUP(checkouts_done) struct checkouts all = {0};
    CLEANUP(string_free) char *pinned = NULL;
    bool knows_it = out->repo && checkouts_read(out->repo, &all, &ignored) == 0 &&
                    all.items[0].admin && real_refs_resolve(&all, pins, &pinned, &ignored) == 0 &&
                    pinned;
    out->whereabouts = knows_it ? WHEREABOUTS_REMOVED : WHEREABOUTS_UNREACHABLE;
    out->may_hold_commits = leftover_may_hold_commits(state);
}

void leftover_done(struct leftover *leftover)
{
    string_free(&leftover->repo);
}
