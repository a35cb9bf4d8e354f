/* For `writ doctor`: what a run with the default preset and policy sees of this process's PATH. */
#pragma once

#include "executor/paths/hidden_programs.h"

/* It starts as zero, and needs toolchain_scan_done even after a failure. It must not move. */
struct toolchain_scan {
    struct toolchains found;
    struct hidden_programs hidden;

    struct path_judge judge;
    struct grant *grant;
    struct strings places; /* what the judge's bounds borrow */
};

MUST_USE int toolchain_scan_take(struct toolchain_scan *out, struct error *err);

void toolchain_scan_done(struct toolchain_scan *scan);
