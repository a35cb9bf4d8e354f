/*
 * A rename that the kernel refuses because of an overlay: into one, out of one, or of a directory
 * of its snapshot. It is carried out as `mv` would, and each step is judged.
 */
#pragma once

#include "executor/guard/calls/scene.h"

/* renameat2(), and the steps if it is refused for that reason. Gives a handler's result. */
MUST_USE int piecemeal_rename(struct scene *scene, const struct call *call, struct spot *from,
                              struct spot *to, unsigned flags);
