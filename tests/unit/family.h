/* A policy and a line of tokens under it, for tests of decisions and minting. */
#pragma once

#include "policy/decide/grant.h"
#include "policy/mint/mint.h"
#include "tests/unit/support.h"

#define FAMILY_HOME "/home/me"
#define FAMILY_ROOT "/home/me/repo"

/* Mint options, with lists as text with commas. */
struct wish {
    const char *preset;
    const char *allow;
    const char *only;
    const char *ask;
    const char *deny;
    const char *own;
    const char *worktree;
    const char *branch;
    const char *unlisted;
    bool delegate_only;
};

/* Each token's id is its actor's name. The newest is the bearer. */
struct family {
    struct policy *policy;
    struct chain chain;
    struct rights rights[CHAIN_MAX_ANCESTORS + 1]; /* from the root down */
};

/* `policy` is for json_of, or NULL for the default. */
MUST_USE struct family *family_new(const char *policy);
void family_set_policy(struct family *family, const char *policy);

/* Mints a child of the bearer, or the root, and makes it the bearer. */
MUST_USE int family_mint(struct family *family, const char *actor, struct wish wish,
                         struct error *err);

/* The same with just the named rights, and no check that they fit. */
void family_add(struct family *family, const char *actor, struct wish wish);

/* The bearer's decision on "ACTION:RESOURCE". It also checks that a grant says the same. */
struct decision family_decide(const struct family *family, const char *right);
void family_expect(const struct family *family, const char *right, enum effect effect);

/* The bearer's resources for one action and effect, with commas. The caller owns the text. */
MUST_USE char *family_list(const struct family *family, enum effect effect, const char *action);

void family_free(struct family **family);
