/* An outside program that answers asks. docs/guide/approvals.md gives the protocol. */
#pragma once

#include "base/json.h"

struct decider {
    struct strings words; /* the program and its arguments */
    int64_t timeout_ms;
};

struct decider_answer {
    bool allows;
    char *scope;  /* or NULL */
    char *reason; /* or NULL */
};

/* Anything but a clear yes is a no, with the cause as its reason. *out must be zero. */
void decider_consult(const struct decider *decider, const json_t *approval,
                     struct decider_answer *out);

void decider_answer_done(struct decider_answer *answer);
