/* Whether a checkout is the user's own. Anybody can put a .git in a directory such as /tmp. */
#pragma once

#include "base/error.h"

/*
 * A repository's settings name files to pass into the sandbox, and its hooks run there. So one that
 * belongs to neither the user nor root is ERR_DENIED, unless git takes it, as for `safe.directory`.
 * `admin` is the git directory of `root`. Only another user's checkout starts a process.
 */
MUST_USE int ownership_require(const char *root, const char *admin, struct error *err);

/* ERR_DENIED if another user has taken this name first, in a directory that everybody can write. */
MUST_USE int ownership_require_unsquatted(const char *path, struct error *err);
