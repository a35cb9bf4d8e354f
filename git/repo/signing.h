/*
 * Signing commits with the user's key. A signed commit is a new one with the same tree, author and
 * message. Each call replaces the rewrite's tip, and keeps its origins leading to the first
 * commits.
 */
#pragma once

#include "git/repo/history.h"

/* Whether the user's configuration asks for that. `host` reads it. */
MUST_USE int signing_is_wanted(const struct git *host, bool *out, struct error *err);

/*
 * Where `base` has signed copies of some of the tip's commits, as after an earlier merge, puts the
 * others on top of those copies.
 */
MUST_USE int signing_find_copies(struct git *host, const char *base, struct rewrite *rewrite,
                                 struct error *err);

/*
 * Signs each commit of the tip that `base`, the commit of `branch`, lacks. Those that a remote's
 * branch of that name has keep their ids. It may ask for a passphrase.
 */
MUST_USE int signing_sign(struct git *host, const char *branch, const char *base,
                          struct rewrite *rewrite, struct error *err);
