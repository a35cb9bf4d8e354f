/* The usual reasons why a host refuses user namespaces, and the step that removes each. */
#pragma once

#include <stdbool.h>

#include "base/macros.h"

/* Cheap: whether any of them is there. */
bool obstacles_exist(void);

/* The likely one, with what to do about it. The caller owns it. */
MUST_USE char *obstacles_remedy(void);
