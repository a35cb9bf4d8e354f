/* One rule of another tool, on its way into a draft. */
#pragma once

#include "policy/import/ranking.h"

struct foreign {
    struct draft *draft;
    const char *text; /* as the report names it, or NULL for one of the tool's own */
    enum effect effect;
    const char *reason;      /* or NULL */
    const char *inexact;     /* why it matches less than its patterns will, or NULL */
    struct ranking *ranking; /* NULL for a tool in which the strictest rule wins */
    int64_t priority;
};

/* Carries the rule over as `pattern`, which is inexact if it is malformed. */
void foreign_carry(const struct foreign *rule, enum action action, const char *pattern);

/* Drops an allow, and carries an ask or deny over as `broader`, which must cover it. */
void foreign_inexact(const struct foreign *rule, enum action action, const char *broader,
                     const char *why);

void foreign_drop(const struct foreign *rule, const char *why);
void foreign_note(const struct foreign *rule, const char *message);

/* Carries over a tool's name, with * for any text, unless Writ would never see it as a `tool`. */
void foreign_tool(const struct foreign *rule, const char *name);
