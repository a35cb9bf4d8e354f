/*
 * The hooks that git inside is pointed to. Each runs the repository's own hook of its name, and
 * prepare-commit-msg then has `writ commit-check` ask whether the commit could be published. Git
 * has one directory of hooks and an installer may name another at any time, so ours stand before
 * whichever that is. They only warn early: a command can get round them, and publishing checks.
 */
#pragma once

#include "git/private/state.h"
#include "git/repo/stamp.h"

/* In the private directory, for the config to include last. */
#define RELAY_HOOKS_CONFIG "info/hooks-config"

/* There too: the lines that git last gave `pre-push`, which name what it is about to send. */
#define RELAY_HOOKS_PUSHING "writ-pushing"

/* `chosen` is the core.hooksPath of the private config, or NULL. */
MUST_USE int relay_hooks_install(const struct worktree *worktree, const char *chosen,
                                 struct error *err);

/* Once that config is written: tells the hooks by its time that it names no others, if so. */
void relay_hooks_date_config(const struct worktree *worktree, const char *chosen);

/* Adds what relay_hooks_install reads and writes. */
void relay_hooks_stamp(const struct worktree *worktree, struct stamp *stamp);

void relay_hooks_mount(const struct worktree *worktree, struct manifest *manifest);
