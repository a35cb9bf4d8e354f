/* How rules become a decision. The server and the executor share this, and so its wording. */
#pragma once

#include "policy/rules/decision.h"
#include "policy/rules/rule.h"

/* The rules of one layer that bear on one request. The zero value has none. */
struct tally {
    struct rule earliest[EFFECT_ALLOW + 1]; /* for each effect; its pattern is NULL if none */
    struct rule unmet;  /* the earliest allow that lacks only its `when`, or a known repository */
    struct rule rest;   /* the earliest ask on SET_UNLISTED */
    bool asked_by_name; /* an ask names the request itself, so it needs no allow beside it */
};

/* Whether rules for this action can bear on the request. */
static inline bool tally_concerns(enum action action, const char *application,
                                  const struct request *request)
{
    return action_equals(action, application, request->action, request->application) ||
           (action_is_file_access(action) && action_is_file_access(request->action));
}

/* Whether it is a deny of `write` on SET_OBEYED_FILES, which spares some of what it matches. */
bool rule_is_obeyed(const struct rule *rule);

/* Whether it is an ask on SET_UNLISTED, which holds back nothing that its layer allows. */
bool rule_asks_unlisted(const struct rule *rule);

/* Rules may come in any order, and more than once. */
void tally_add(struct tally *tally, const struct rule *rule, const struct request *request);
void tally_merge(struct tally *tally, const struct tally *other);

/* Why a layer answered as it did. */
enum cause {
    CAUSE_NO_LAYER,
    CAUSE_RULE,
    CAUSE_UNLISTED,
    CAUSE_IMPLIED,
    CAUSE_DELEGATE_ONLY,
    CAUSE_RESERVED_VARIABLE,
};

/* The strictest answer of the layers so far. The zero value denies until the first is added. */
struct verdict {
    enum effect effect;
    enum cause cause;
    struct layer layer;
    struct rule rule; /* for CAUSE_RULE; for CAUSE_UNLISTED, the tally's `unmet` */
};

/* Reads the layer's name and flags, and `tally` in place of its rules. */
void verdict_add(struct verdict *verdict, const struct layer *layer, const struct tally *tally,
                 const struct request *request);

/* Puts the verdict into words. */
void verdict_describe(const struct verdict *verdict, const struct request *request,
                      struct decision *out);

/* The same, with how to get more. */
void verdict_explain(const struct verdict *verdict, const struct request *request,
                     struct decision *out);
