/* What a branch's new tip would hold if the worker had changed nothing, and how it differs. */
#pragma once

#include "git/publish/quarantine.h"
#include "git/repo/changes.h"

/* Each is NULL for the empty tree. */
struct expectation {
    char *commit; /* the old tip with what the new one has taken in; it may be a throwaway */
    char *anchor; /* the real commit that went into it last */
};

/* Appends the worker's changes to `net`, a path perhaps twice. Free *out whatever the result. */
MUST_USE int expectation_find(const struct quarantine *quarantine, const struct proposal *move,
                              struct expectation *out, struct changes *net, struct error *err);

void expectation_done(struct expectation *expectation);
