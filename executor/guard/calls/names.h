/* Making, removing and renaming names for the command. */
#pragma once

#include "executor/guard/calls/scene.h"

/* For the kinds from OPERATION_MKDIR to OPERATION_LINK. Gives a handler's result. */
int names_handle(struct scene *scene, const struct call *call, const struct operation *operation);
