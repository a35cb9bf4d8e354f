/*
 * Filters that need a key, such as git-crypt's (docs/guide/repositories.md). Key and filter stay
 * outside. Which files are encrypted is read from real commits, never from a worker's attributes.
 *
 * A blob is decrypted only for a path at which the repository, or this worktree's filter, has had
 * it, so a worker cannot read a hidden file under another name. In a clone that was never unlocked,
 * git-crypt is known only from the .gitattributes at the main checkout's root.
 */
#pragma once

#include "git/private/state.h"
#include "git/repo/git.h"
#include "git/repo/refs.h"

#define KEYED_MAX_BYTES (256 << 20)

enum keyed_direction { KEYED_ENCRYPT, KEYED_DECRYPT };

/* Can the host run any such filter, or this one? */
bool keyed_any(const struct worktree *worktree);
bool keyed_has(const struct worktree *worktree, const char *filter);

/* Locked, git-crypt has no settings, and git would commit its files as they are. */
bool keyed_any_locked_or_not(const struct worktree *worktree);

/* Does its real git directory hold git-crypt's key, and not just a link to it? */
bool keyed_holds_key(const struct worktree *worktree);

/* Runs the filter on the host. It judges nothing. */
MUST_USE int keyed_convert(const struct worktree *worktree, const char *filter,
                           enum keyed_direction direction, const char *path, struct span input,
                           struct buf *out, struct error *err);

/* The same for a real blob, which it decrypts. */
MUST_USE int keyed_decrypt_blob(const struct worktree *worktree, const char *filter,
                                const char *path, const char *id, struct buf *out,
                                struct error *err);

/* The id that a blob with this content has. */
MUST_USE int keyed_identify(const struct worktree *worktree, struct span content, char **out,
                            struct error *err);

/*
 * Adds those of `paths` that the real `commit`, if any, encrypts, each with its filter, which may
 * be locked. Sorts.
 */
MUST_USE int keyed_select(const struct worktree *worktree, const char *commit,
                          const struct strings *paths, struct refs *out, struct error *err);

/* Has the real repository had this blob at this very path, in its index or in a commit? */
MUST_USE int keyed_is_in_history(const struct worktree *worktree, const char *path, const char *id,
                                 bool *out, struct error *err);

/* So that git on the host finds git-crypt's key in a new worktree too. */
MUST_USE int keyed_share_key(const struct worktree *worktree, struct error *err);
