/* The `container` backend: Docker or Podman, with any image and any OCI runtime. */
#include <unistd.h>

#include "base/text.h"
#include "executor/backends/container/minder.h"

/* The minder's own patience, and then the engine's for ending and for removing. */
#define SLOWNESS_MS 30000

static pid_t start(const struct sandbox_spec *spec, int channel, struct error *err)
{
    if (spec->network >= 0)
        return error_set(err, ERR_UNSUPPORTED, "the backend \"container\" cannot --join a run");
    CLEANUP(engine_done) struct engine engine = {0};
    CLEANUP(spool_done) struct spool spool = {.lock = -1};
    if (engine_find(&engine, err) < 0 || spool_make(spec->manifest, &spool, err) < 0)
        return -1;
    pid_t pid = fork();
    if (pid == 0)
        minder_main(spec, &engine, &spool, channel);
    if (pid < 0) {
        error_format_errno(err, "cannot start a process");
        spool_remove(&spool);
    }
    return pid;
}

static int explain(const struct manifest *manifest, struct buf *out, struct error *err)
{
    CLEANUP(engine_done) struct engine engine = {0};
    CLEANUP(binds_done) struct binds binds = {0};
    CLEANUP(strings_done) struct strings arguments = {0};
    if (engine_find(&engine, err) < 0 ||
        binds_plan(manifest, SPOOL_EXAMPLE, engine.image, &binds, err) < 0)
        return -1;
    engine_arguments(&engine, "writ-NAME", SPOOL_EXAMPLE "/" BINDS_ROOT, &binds.list,
                     &manifest->limits, &binds.init, &arguments);
    for (size_t i = 0; i < arguments.count; i++) {
        buf_add_text(out, i == 0                                       ? ""
                          : text_starts_with(arguments.items[i], "--") ? " \\\n  "
                                                                       : " ");
        text_shell_quote(out, arguments.items[i]);
    }
    buf_add_text(out, "\n" SPOOL_EXAMPLE " stands for a directory of the run's own. Inside, the "
                      "command gets a seccomp filter,\nand Landlock if the runtime has it.\n");
    return 0;
}

const struct backend backend_container = {
    .name = "container",
    .isolates = true,
    .applies_limits = true,
    .has_egress = true,
    .slowness_ms = SLOWNESS_MS,
    .preference = PREFER_IF_ALONE,
    .start = start,
    .explain = explain,
};
