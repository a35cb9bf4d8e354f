/*
 * What a branch's new tip would hold if the worker had changed nothing, and how it differs.
 *
 * That is the old tip, merged with as much of the base as the new tip holds. A path is the worker's
 * change if the new tip differs from it there, or if a new commit sets the path to something that
 * neither it nor the old tip has. If the new tip holds less of the base than the old one did, or
 * the old one held none, every path in which it differs from its own part of the base counts too.
 */
#pragma once

#include "git/publish/quarantine.h"
#include "git/repo/changes.h"

/* Each is NULL for the empty tree. */
struct expected_tree {
    char *commit; /* the old tip with what the new one has taken in; it may be a throwaway */
    char *anchor; /* the real commit that went into it last */
};

/* Appends the worker's changes to `net`, a path perhaps twice. Free *out whatever the result. */
MUST_USE int expectation_find(const struct quarantine *quarantine, const struct proposal *move,
                              struct expected_tree *out, struct changes *net, struct error *err);

void expectation_done(struct expected_tree *expectation);
