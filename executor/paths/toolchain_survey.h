/* For `writ doctor`: what a run with the default preset and policy sees of this process's PATH. */
#pragma once

#include "executor/paths/hidden_programs.h"

/* It starts as zero, and needs toolchain_survey_done even after a failure. It must not move. */
struct toolchain_survey {
    struct toolchains found;
    struct hidden_programs hidden;

    struct path_judge judge;
    struct grant *grant;
    struct strings places; /* what the judge's bounds borrow */
};

MUST_USE int toolchain_survey_take(struct toolchain_survey *out, struct error *err);

void toolchain_survey_done(struct toolchain_survey *survey);
