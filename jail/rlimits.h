/* A token's limits where no control group can be had. */
#pragma once

#include "jail/shared/manifest.h"

/* In the command's process, once it is confined. ERR_UNSUPPORTED names a limit that cannot hold. */
MUST_USE int rlimits_impose(const struct jail_limits *limits, struct error *err);
