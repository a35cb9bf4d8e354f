/*
 * Where another program builds the sandbox, `writ` is executed once more inside it, to be the same
 * init as in the native backend. It says "ready", and gets its spec in a letter with the streams.
 */
#pragma once

#include <sys/stat.h>

#include "executor/backends/sandbox.h"

/* In a container it is followed by the path of a socket, for both the letter and the channel. */
#define LETTER_FLAG "--as-sandbox-init"

/* Otherwise those are inherited. */
enum { LETTER_CHANNEL_FD = 3, LETTER_FD };

/*
 * Mounts are made by path, and a command could swap a path for a link meanwhile. `files` has for
 * each mount the identity of the file that it must show, or "". With NULL, the caller must ensure
 * that.
 */
MUST_USE json_t *letter_write(const struct sandbox_spec *spec, const struct strings *files);

MUST_USE char *letter_identity(const struct stat *status);

/* For main(): returns at once, unless this process is that init. */
void letter_await(char **argv);
