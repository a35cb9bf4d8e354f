/* Making, removing and renaming names for the command. */
#pragma once

#include "executor/guard/calls/scene.h"

/* For the kinds from OPERATION_MKDIR to OPERATION_LINK. Gives a handler's result. */
int names_handle(struct scene *scene, const struct call *call, const struct operation *operation);

/* unlinkat() and renameat2() on what has been found. Each gives a handler's result. */
int names_remove(struct scene *scene, const struct call *call, int flags, struct spot *spot);
int names_rename(struct scene *scene, const struct call *call, struct spot *from, struct spot *to,
                 unsigned flags);
