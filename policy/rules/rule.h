/* Rules and layers: what tokens and policies both come down to, with their sets resolved. */
#pragma once

#include <stdint.h>

#include "policy/pattern/action.h"
#include "policy/rules/condition.h"
#include "policy/rules/repos.h"

/* A deny of `write` on this set spares dependency folders and what lies in OBEYED_EXCEPTION. */
#define SET_OBEYED_FILES "@obeyed-files"
#define OBEYED_EXCEPTION "**/.claude/worktrees"

/* In this set, the member TOOLCHAINS_FOUND stands for what the executor finds from its PATH. */
#define SET_TOOLCHAINS "@toolchains"
#define TOOLCHAINS_FOUND "~/$PATH"

/* A run gets the directories of this set that lie in the home copy-on-write. */
#define SET_CACHES "@caches"

/* An ask on this set yields to every allow of its layer: it asks where the layer would deny. */
#define SET_UNLISTED "@unlisted"

#define SET_SECRET_FILES "@secret-files"
#define FILES_PERSONAL "personal"

/* One effect on one pattern. The strings belong to the token, policy or grant that it came from. */
struct rule {
    enum effect effect;
    enum action action;
    const char *application;
    const char *pattern; /* in the normal form that glob.h describes; never a set */

    /* Or NULL. A rule gives only while this is true, and holds back unless it is false. */
    const struct condition *when;

    /* Or NULL. The same goes for this, which is settled before a rule enters a grant. */
    const struct repos *repos;

    bool personal; /* "files": "personal": it holds back only the user's own files */

    /* Its origin. */
    bool continues;     /* it was written as one pattern or set with the rule before it */
    bool of_project;    /* a deny of the repository's writ.json, in the bearer's layer */
    const char *set;    /* "@name" if the pattern is a member of one, else NULL */
    size_t number;      /* of the policy's rule, from 1; 0 in a token */
    const char *actors; /* to whom the policy's rule speaks; NULL in a token */
    const char *reason; /* or NULL */
};

/*
 * One token, or the policy as it applies to one actor. Within a layer deny beats ask, ask beats
 * allow, and no match is deny. A request must pass every layer.
 */
struct layer {
    const char *token;      /* its id; NULL for the policy */
    int64_t policy_version; /* for the policy */
    bool managed;           /* the managed policy, which has no version */
    const char *actor;
    bool unlisted_ask;
    bool delegate_only; /* set on the bearer's layer alone */
    struct rule *rules;
    size_t rule_count;
};
