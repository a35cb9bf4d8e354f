/* The two calls that take a name away, each as one judged step. Both give a handler's result. */
#pragma once

#include "executor/guard/calls/call_context.h"

/* unlinkat() on what has been found. */
int unlinking_remove(struct call_context *call_context, const struct system_call *call, int flags,
                     struct location *location);

/* renameat2() from change->from to change->location. */
int unlinking_rename(struct call_context *call_context, struct file_change *change, unsigned flags);

/* Where nothing is mounted, the kernel would let a file cross from one place to another. */
bool unlinking_lie_apart(const struct location *from, const struct location *to);
