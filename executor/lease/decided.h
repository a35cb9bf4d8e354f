/* What the executor decided by itself, as bounded lists for the server to learn from. */
#pragma once

#include "executor/protocol/report.h"

/* The paths that a publish changes. Too many give way to the directories that hold them. */
MUST_USE json_t *decided_paths(const struct strings *paths);

/* The hosts and denials of a report. */
MUST_USE json_t *decided_in_report(const struct report *report);
