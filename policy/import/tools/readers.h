/* One reader for each tool. It writes what the files say into the draft, and blames its errors. */
#pragma once

#include "policy/import/source.h"

#define HOOKS_ARE_PROGRAMS "they are programs, so what they refuse is not in this policy"

MUST_USE int claude_read(struct draft *draft, struct source *files, size_t count,
                         struct error *err);
MUST_USE int codex_read(struct draft *draft, struct source *files, size_t count, struct error *err);
MUST_USE int gemini_read(struct draft *draft, struct source *files, size_t count,
                         struct error *err);
MUST_USE int opencode_read(struct draft *draft, struct source *files, size_t count,
                           struct error *err);
MUST_USE int srt_read(struct draft *draft, struct source *files, size_t count, struct error *err);

/* Claude Code's settings may hold sandbox-runtime's. This adds their hosts and their denies. */
MUST_USE int srt_add_limits(struct draft *draft, struct source *file, const json_t *sandbox,
                            struct error *err);
