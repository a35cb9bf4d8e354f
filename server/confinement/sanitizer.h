/* A sanitizer works inside the confinement, so a build that has one needs a wider one. */
#pragma once

#include "base/strings.h"

bool sanitizer_is_linked(void);

/* Appends the `log_path` of each, which it opens only when it has something to report. */
void sanitizer_list_logs(struct strings *out);
