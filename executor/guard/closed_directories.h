/*
 * A directory that cannot be listed is hidden from later runs, since it may hold something denied.
 * So those that a run has closed are opened to their owner again when it ends.
 */
#pragma once

#include "executor/guard/calls/location.h"

#define CLOSED_DIRECTORIES_MAX 256

/* The zero value is empty. */
struct closed_directories {
    int fds[CLOSED_DIRECTORIES_MAX];
    size_t count;
};

/* Whether the mode, with its type, is that of a closed directory. */
bool closed_directories_include(mode_t mode);

void closed_directories_add(struct closed_directories *closed, const struct location *location);

void closed_directories_open(struct closed_directories *closed);
