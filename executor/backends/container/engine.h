/* Docker or Podman, as the variables of `writ run` choose it. A command has no say in this. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "executor/manifest/manifest.h"

/* Borrows from the environment, all but `program`. */
struct engine {
    char *program;
    bool is_podman;
    const char *image;   /* NULL: the host's system directories, on an empty root */
    const char *runtime; /* NULL: the engine's default */
};

MUST_USE int engine_find(struct engine *out, struct error *err);

/* Appends the sockets on this host through which an engine takes orders, as real paths. */
void engine_list_sockets(struct strings *out);

/* An engine would mount another path for one that its parsers change. That is ERR_UNSUPPORTED. */
MUST_USE int engine_require_plain_name(const char *path, struct error *err);

/* The command line that runs `init` in a container. `root` serves in place of an image. */
void engine_arguments(const struct engine *engine, const char *name, const char *root,
                      const struct manifest *binds, const struct limits *limits,
                      const struct strings *init, struct strings *out);

/* Starts the engine in a session of its own, with its output in `complaints`. Gives a pid or -1. */
MUST_USE pid_t engine_spawn(const struct strings *arguments, int complaints, struct error *err);

/* Returns with the container gone and `pid` reaped, by force if that takes too long. */
void engine_finish(const struct engine *engine, const char *name, pid_t pid, int complaints);

void engine_done(struct engine *engine);
