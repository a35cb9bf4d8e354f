/* What is counted, logged and audited of each call. */
#pragma once

#include "server/api/call.h"

/* Once its outcome is known. */
void observe_call(const struct call *call);

/* Names each route's counters. Before any call. */
void observe_start(struct metrics *metrics);

/* For a call that has failed: whether the log is to tell of that. */
bool observe_audits_refusal(const struct call *call);

/* The `refused` of a call's job. */
int observe_refusal(struct job *job, struct error *err);
