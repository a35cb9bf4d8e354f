/* Every verb of `writ`. The table drives dispatch, the help and the shells' completion. */
#pragma once

#include "cli/kit/verb.h"

extern const struct verb_section verb_sections[];
