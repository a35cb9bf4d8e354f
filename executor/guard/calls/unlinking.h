/* The two calls that take a name away, each as one judged step. Both give a handler's result. */
#pragma once

#include "executor/guard/calls/scene.h"

/* unlinkat() on what has been found. */
int unlinking_remove(struct scene *scene, const struct call *call, int flags, struct spot *spot);

/* renameat2() from change->from to change->spot. */
int unlinking_rename(struct scene *scene, struct file_change *change, unsigned flags);

/* Where nothing is mounted, the kernel would let a file cross from one place to another. */
bool unlinking_lie_apart(const struct spot *from, const struct spot *to);
