/* Inside bwrap, `writ` is executed once more, to be the same init as in the native backend. */
#pragma once

#include "executor/sandbox/sandbox.h"

#define BUBBLEWRAP_RESUME_FLAG "--as-sandbox-init"

/* The descriptors that bwrap is given. */
enum { BUBBLEWRAP_CHANNEL = 3, BUBBLEWRAP_LETTER, BUBBLEWRAP_PROGRAM, BUBBLEWRAP_OPTIONS };

/*
 * The spec, as the message that init expects on BUBBLEWRAP_LETTER. bwrap mounts by path, and a
 * command could swap a path for a link meanwhile; so this also says which file each mount must
 * show, from `files` as bubblewrap_arguments gave them.
 */
MUST_USE json_t *bubblewrap_letter(const struct sandbox_spec *spec, const struct strings *files);

/* For main(): returns at once, unless this process is that init. */
void bubblewrap_resume(char **argv);
