/* Giving the command's Unix socket a name among the files. */
#pragma once

#include "executor/guard/calls/scene.h"

/* Binds it at `spot`. Gives 0, or -1 and errno. */
MUST_USE int bind_for(const struct scene *scene, const struct call *call,
                      const struct operation *operation, const struct spot *spot);
