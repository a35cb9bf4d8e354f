/* Keeps a publish from disclosing an encrypted file, to the repository or to a later run. */
#pragma once

#include "git/publish/faults.h"
#include "git/publish/quarantine.h"
#include "git/repo/changes.h"

/* Why no worker may commit this path, or NULL. */
const char *leak_check_path(const struct worktree *worktree, const char *path);

/*
 * Adds a fault for each change that puts anything but the filter's own output at an encrypted path,
 * or a copy of an encrypted file at another path. `git` sees the real objects.
 */
MUST_USE int leak_check(const struct worktree *worktree, const struct git *git,
                        const struct proposal *proposal, const struct changes *changes,
                        struct faults *faults, struct error *err);
