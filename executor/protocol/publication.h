/* What became of a run's commits: the "publish" member of its report. */
#pragma once

#include "base/json.h"

enum publication_status {
    PUBLICATION_UNTRIED,
    PUBLICATION_NOTHING, /* the branch has no new commit */
    PUBLICATION_PRIVATE, /* nor has it here, but there are commits that stay private */
    PUBLICATION_DONE,
    PUBLICATION_REFUSED,
    PUBLICATION_KEPT, /* Writ stopped the run */
    PUBLICATION_FAILED,
};

/* Any text may be NULL. The zero value is untried. */
struct publication {
    enum publication_status status;
    char *branch;
    char *old_commit;
    char *new_commit;
    struct strings commits; /* published, or at fault */
    struct strings paths;   /* at fault */
    char *message;
    enum error_code code;       /* of a failure */
    struct publication *others; /* of the branches that the worker made itself */
    size_t other_count;
};

/* Whether commits stay behind in the private directory. */
bool publication_leaves_work(const struct publication *publication);

/* As a report has it, with at most `most` commits and paths. */
MUST_USE json_t *publication_to_json(const struct publication *publication, size_t most);

/* Reads that back, without the others. *out starts as zero, and needs publication_done even after a
 * failure. */
MUST_USE int publication_from_json(const json_t *value, struct publication *out, struct error *err);

void publication_done(struct publication *publication);
