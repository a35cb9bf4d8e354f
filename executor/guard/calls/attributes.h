/*
 * Changing a file's size, mode, owner, times or extended attributes for the command. Landlock does
 * not see these, so the guard makes every one, wherever it is.
 */
#pragma once

#include "executor/guard/calls/scene.h"

/* For the kinds from OPERATION_TRUNCATE on. Gives a handler's result. */
int attributes_handle(struct scene *scene, const struct call *call,
                      const struct operation *operation);
