/* Whether a worker's run has done its job, by its report. No I/O. */
#pragma once

#include "base/json.h"

enum worker_verdict {
    VERDICT_RUN_FAILED, /* or never began; its report says how */
    VERDICT_UNCOMMITTED,
    VERDICT_UNPUBLISHED,
    VERDICT_CHECK_FAILED,
    VERDICT_UNCHECKED, /* its check was refused or stopped */
    VERDICT_SKIPPED,   /* a worker that it needs has not succeeded */
    VERDICT_CONFLICT,  /* the results of those cannot be put together */
    VERDICT_SUCCEEDED,
};

/*
 * `litter` is sorted, and names the files that checks have made, which are nobody's work.
 * Replaces *why with a sentence, or with NULL if there is none to say. `report` may be NULL.
 */
enum worker_verdict verdict_of_work(const json_t *report, const struct strings *litter, char **why);

/* The same for the run of a check. It adds to `litter`. */
enum worker_verdict verdict_of_check(const json_t *report, struct strings *litter, char **why);

/* False for a run that was refused or that someone stopped, which another try would defy. */
bool verdict_may_retry(const json_t *report);
