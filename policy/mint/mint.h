/* From mint options to a token's rights, within its ancestors and the policy. No I/O, no clock. */
#pragma once

#include "policy/decide/chain.h"

/* Untrusted, and borrowed. The zero value asks for the default preset. */
struct mint_options {
    const char *preset; /* NULL is "workspace" */
    struct strings allow;
    struct strings only;
    struct strings ask;
    struct strings deny;
    struct strings own;
    const char *worktree; /* or NULL */
    const char *branch;   /* goes with `worktree`; NULL is writ/WORKTREE */
    const char *unlisted; /* "ask", "deny" or NULL */
    bool delegate_only;
    const struct rights *project; /* of the repository's writ.json, or NULL */
};

/* Whom the rights are for, and what stands above them. */
struct mint_bounds {
    const struct policy *policy;
    const struct chain *parent; /* links[0] is the parent; NULL or empty for a root token */
    const char *actor;
    const char *home; /* the token's `home` claim, or NULL */
    const char *repo; /* its `repo` claim, or NULL */
};

/*
 * Checks the actor's name, the depth and the parent's `delegate:ACTOR`, then expands the options.
 * On success fills *rights and *own (the owned paths in normal form), which must be empty. Fails
 * with ERR_USAGE, ERR_TOO_LARGE, ERR_NEEDS_APPROVAL, or ERR_DENIED and an example of what a right
 * would have added. Who may mint a root token, and ownership conflicts, are the caller's job.
 */
MUST_USE int mint_expand(const struct mint_bounds *bounds, const struct mint_options *options,
                         struct rights *rights, struct strings *own, struct error *err);

/* For `token grant`: *out, which must be empty, becomes `current` and the named allows. */
MUST_USE int mint_extend(const struct mint_bounds *bounds, const struct rights *current,
                         const struct strings *allow, struct rights *out, struct error *err);

/*
 * NULL if no path lies in both lists of owned paths. Otherwise one that does, owned by the caller;
 * patterns too intricate to tell apart count as overlapping, and one of them is the example.
 */
MUST_USE char *mint_own_overlap(const struct strings *own, const struct strings *other);

/* Adds the allows and asks of the options that must fit whole. Faulty options have none. */
void mint_named_rights(const struct mint_options *options, struct rights *out);

/* Whether a mint or a grant may name the right. Fails as mint_expand does. */
MUST_USE int mint_require_fit(const struct mint_bounds *bounds, const struct right *right,
                              struct error *err);
