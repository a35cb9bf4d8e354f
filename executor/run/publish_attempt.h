/*
 * One try at publishing, on a fresh decision. Each call gives a new "publish" object of a report.
 */
#pragma once

#include "executor/run/run_state.h"

/* A refusal also has "denials", and a failure its error's "code". */
MUST_USE json_t *publish_attempt(struct run *run);

MUST_USE json_t *publish_attempt_failed(const struct error *cause);

/* For the work of a run that Writ stopped. */
MUST_USE json_t *publish_attempt_withheld(const char *tip);
