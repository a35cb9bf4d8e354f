/*
 * Rules for one action, of which the highest that matches decides, as rules of which the strictest
 * does. Where a lenient rule outranks a strict one and no policy can say so, the strict one wins.
 */
#pragma once

#include "policy/import/draft.h"

/* One pattern of a rule. */
struct clause {
    int64_t priority; /* the highest wins, and of equals the first that was added */
    enum effect effect;
    const char *pattern; /* in normal form */
    const char *text;    /* as the report names it, or NULL for one of the tool's own */
    const char *reason;  /* or NULL */
    bool broadened;      /* the rule matches less than this */
    bool read_only;      /* a pattern of @safe */
};

/* Set `action` and leave the rest zero. */
struct ranking {
    enum action action;
    /* It is for paths outside the worktree, so an ask or deny is kept only to cut into an allow. */
    bool outside;
    /* The settled ranking for reads, if this is for writes: here writing allows reading. */
    const struct ranking *reads;
    enum effect rest; /* once it is settled, the effect for all that no clause names */
    size_t inherited; /* how many of the first clauses are meant to be outranked */
    struct ranked *items;
    size_t count;
    struct strings storage;
};

/* Copies the clause. */
void ranking_add(struct ranking *ranking, const struct draft *draft, struct clause clause);

/* Adds the rules to the draft, and gives `rest`. */
enum effect ranking_settle(struct ranking *ranking, struct draft *draft);

void ranking_done(struct ranking *ranking);
