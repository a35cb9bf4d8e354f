/* The `container` backend: Docker or Podman, with any image and any OCI runtime. */
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/system/unix_socket.h"
#include "base/text.h"
#include "executor/backends/container/container_monitor.h"
#include "executor/guard/calls/trap.h"

/* The monitor's own patience, and then the engine's for ending and for removing. */
#define SLOWNESS_MS 30000

static pid_t start(const struct sandbox_spec *spec, int *channel, struct error *err)
{
    if (spec->network >= 0)
        return error_set(err, ERR_UNSUPPORTED, "the backend \"container\" cannot --join a run");
    CLEANUP(engine_done) struct engine engine = {0};
    CLEANUP(spool_done) struct spool spool = {.lock = -1};
    CLEANUP(fd_close) int far_end = -1;
    if (engine_find(&engine, err) < 0 || unix_socket_pair(channel, &far_end, err) < 0 ||
        spool_make(spec->manifest, &spool, err) < 0)
        return -1;
    pid_t pid = fork();
    if (pid == 0)
        container_monitor_main(spec, &engine, &spool, far_end);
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

/* Other runtimes, such as gVisor and Kata, may have a kernel of their own. */
static bool shares_kernel(const char *runtime)
{
    return !runtime || strcmp(path_name(runtime), "runc") == 0 ||
           strcmp(path_name(runtime), "crun") == 0;
}

/* Docker's containers belong to root, whose processes nobody else may read. */
static bool can_guard(void)
{
    struct error ignored;
    CLEANUP(engine_done) struct engine engine = {0};
    return engine_find(&engine, &ignored) == 0 && shares_kernel(engine.runtime) &&
           (engine.is_podman || geteuid() == 0) && trap_can_guard(true);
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
    .can_guard = can_guard,
};
