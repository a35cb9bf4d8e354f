/* A policy and its report, while an importer writes them. */
#pragma once

#include "policy/import/import.h"
#include "policy/pattern/action.h"

enum import_outcome { OUTCOME_DROPPED, OUTCOME_BROADENED, OUTCOME_NOTE };

struct draft {
    const struct import_request *request;
    json_t *rules;      /* by audience, effect, action and reason; resources are an object's keys */
    json_t *report;     /* by outcome, subject and cause */
    json_t *read_only;  /* the members of @safe, as keys */
    const char *origin; /* what the report puts before a subject, or NULL */
    const char *actor;  /* to whom new rules speak; NULL for all but `except` */
    struct strings except;
};

/* Starts with what every run needs, and of which no other tool's settings speak. */
struct draft draft_new(const struct import_request *request);

/* What is reported from here on is of this file, or of no one file if it is NULL. */
void draft_enter(struct draft *draft, const struct import_file *file);

/* Adds a pattern or set that is known to be well formed. `reason` may be NULL. */
void draft_add(struct draft *draft, enum effect effect, enum action action, const char *pattern,
               const char *reason);

/* Allows a pattern of @safe, without the options that write. */
void draft_add_read_only(struct draft *draft, const char *pattern);

/* Says what becomes of all that no rule names; for files, in the worktree. */
void draft_otherwise(struct draft *draft, enum effect effect, enum action action,
                     const char *reason);

/* The same words are reported once, and a NULL subject not at all. */
void draft_report(struct draft *draft, enum import_outcome outcome, const char *subject,
                  const char *message);

/* Reports an ask or deny as broadened to `right`, or to that as well. */
void draft_report_broadened(struct draft *draft, const char *subject, const char *why,
                            const char *right);

/* Adds the default policy's denies. */
MUST_USE int draft_finish(const struct draft *draft, struct import *out, struct error *err);
void draft_done(struct draft *draft);
