/* The rights in a repository's writ.json, as verbs pass them to the server. */
#pragma once

#include "project/project.h"

/* project_file_load, except in a sandbox. There the server knows them from the run. */
MUST_USE int repo_rights_load(const char *repo, struct project *out, struct error *err);
