/* Shell lines against rules. test_gate_shell.py compares the parser with real shells. */
#pragma once

#include "tests/unit/family.h"

/* Every line of an array gets the effect: with no sandbox, before one, and in either case. */
#define EXPECT(family, lines, effect) lines_expect(family, lines, COUNT(lines), false, effect)
#define EXPECT_SANDBOXED(family, lines, effect) \
    lines_expect(family, lines, COUNT(lines), true, effect)
#define EXPECT_ALWAYS(family, lines, effect) \
    (EXPECT(family, lines, effect), EXPECT_SANDBOXED(family, lines, effect))

struct decision line_decide(const struct family *family, const char *line, bool sandboxed);

void lines_expect(const struct family *family, const char *const *lines, size_t count,
                  bool sandboxed, enum effect effect);

/* A bearer with just these rights, or with a preset's. */
MUST_USE struct family *bearer_holding(struct wish wish);
MUST_USE struct family *bearer_minted(const char *preset);

/* It may run git, make, grep, echo and cat, but asks before a commit, and may not push. */
MUST_USE struct family *bearer_listing(void);

/* It may run anything but `git push`, `rm -rf` and a few others. */
MUST_USE struct family *bearer_denying(void);
