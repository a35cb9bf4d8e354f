/* A policy while an importer writes it. Every rule speaks to all actors. */
#pragma once

#include "policy/action.h"
#include "policy/import/import.h"

struct draft {
    json_t
        *rules; /* by effect, action and reason; each has its resources as the keys of an object */
    json_t *report;
};

/* One rule of the other tool. */
struct foreign {
    struct draft *draft;
    const char *text; /* as the report names it */
    enum effect effect;
    const char *reason; /* or NULL */
};

/* Starts with what every run needs, and of which no other tool's settings speak. */
struct draft draft_new(void);

/* Adds a pattern or set that is known to be well formed. */
void draft_add(struct draft *draft, enum effect effect, enum action action, const char *pattern,
               const char *reason);
bool draft_allows_some(const struct draft *draft, enum action action);
void draft_note(struct draft *draft, const char *subject, const char *message);

/* Asks about all of the action if no rule allows any of it, and otherwise says why it cannot. */
void draft_ask_otherwise(struct draft *draft, enum action action, const char *subject);

/* Adds the default policy's denies. */
MUST_USE int draft_finish(const struct draft *draft, struct import *out, struct error *err);
void draft_done(struct draft *draft);

/* Carries the rule over as `pattern`. If that is malformed, the rule is inexact over everything. */
void foreign_carry(const struct foreign *rule, enum action action, const char *pattern);

/* Drops an allow, and carries an ask or deny over as `broader`, which must cover it. */
void foreign_inexact(const struct foreign *rule, enum action action, const char *broader,
                     const char *why);

/* For a rule whose loss allows nothing more. */
void foreign_drop(const struct foreign *rule, const char *why);

/* Carries over a glob with the wildcards of .gitignore, below `anchor`: "", "/", "~/" or more. */
void foreign_path(const struct foreign *rule, enum action action, const char *anchor,
                  const char *glob);

void foreign_host(const struct foreign *rule, const char *host);
