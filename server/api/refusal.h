/* The audit records of refused calls. */
#pragma once

#include "server/api/call.h"

/* For a call that has failed: whether the log is to tell of that. */
bool refusal_is_kept(const struct call *call);

/* The `refused` of a call's job. */
int refusal_audit(struct job *job, struct error *err);
