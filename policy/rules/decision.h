/* The answer to a request. A denial is a result, not an error, and the zero value denies. */
#pragma once

#include "policy/rules/request.h"

/* Both texts may quote users' patterns: show them with text_print or json_bytes. */
struct decision {
    enum effect effect;
    char rule[96];     /* "rule 7 of policy version 12", "token 3f9c..." */
    char reason[1536]; /* what that rule says and, unless it allows, how to ask for more */
    bool grantable;    /* the reason advises `writ token grant` */
    size_t part;       /* for a request with parts, the first of the strictest */
};

/* Turns an ask that nobody could answer into a deny, and adds `why` to its reason. */
void decision_harden(struct decision *decision, const char *why);

/* Makes the decision on a line from those on its parts. Call it for each of them, in order. */
void decision_add_part(struct decision *whole, const struct request *line, size_t index,
                       const struct decision *of_part);

/*
 * 0 for an allow. Otherwise ERR_DENIED or ERR_NEEDS_APPROVAL, with two lines:
 *     refused: exec "git push origin main"
 *       rule 7 of policy version 12 denies exec:git push * to worker-* (...); ...
 */
MUST_USE int decision_require(const struct decision *decision, const struct request *request,
                              struct error *err);
