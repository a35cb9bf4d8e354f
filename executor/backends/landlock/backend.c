/*
 * The `landlock` backend, for hosts without user namespaces. Three Landlock domains lie one inside
 * the other: the warden's, the jail's and the command's. No signal leaves a domain, so the command
 * cannot harm the two above it, and either of them can end it all as in a pid namespace.
 */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/system/unix_socket.h"
#include "executor/backends/jail_input.h"
#include "executor/backends/jail_program.h"
#include "executor/backends/landlock/filter.h"
#include "executor/backends/landlock/rules.h"
#include "executor/backends/landlock/warden.h"
#include "executor/backends/spool.h"
#include "executor/guard/calls/trap.h"
#include "jail/shared/landlock.h"

static int require_scopes(int *abi, struct error *err)
{
    if (landlock_probe(abi, err) < 0)
        return error_set(err, ERR_UNSUPPORTED, "%s\n  %s", err->message, landlock_remedy);
    if (*abi < LANDLOCK_ABI_SCOPES)
        return error_set(
            err, ERR_UNSUPPORTED,
            "this kernel's Landlock (ABI %d) cannot keep a command from signalling "
            "your other processes\n  the backend \"landlock\" needs Linux 6.12 or later",
            *abi);
    return 0;
}

/* Inside the warden's domain. */
static int keep_ward(const struct view *view, const struct change_judge *change_judge,
                     struct error *err)
{
    CLEANUP(fd_close) int program = jail_program_open(err);
    CLEANUP(fd_close) int near_end = -1;
    CLEANUP(fd_close) int far_end = -1;
    if (program < 0 || unix_socket_pair(&near_end, &far_end, err) < 0)
        return -1;
    pid_t init = fork();
    if (init == 0)
        jail_program_become(program, "landlock", SPOOL_CHANNEL_FD, far_end);
    if (init < 0)
        return error_errno(err, "cannot start a process");
    fd_close(&far_end);
    fd_close(&program);

    CLEANUP(jail_message_done) struct jail_message message = {0};
    if (jail_expect(near_end, JAIL_BUILT, &message, err) < 0)
        return -1;
    for (int fd = 0; fd < SPOOL_CHANNEL_FD; fd++)
        close(fd);
    CLEANUP(fd_close) int trap = jail_message_take_fd(&message, JAIL_BUILT_TRAP);
    warden_serve(view, trap, init, change_judge, change_judge ? SPOOL_GUARD_FD : -1);
    return 0;
}

static int confine_and_keep_ward(const struct view *view, const struct change_judge *change_judge,
                                 struct error *err)
{
    CLEANUP(fd_close) int rules = -1;
    if (rules_for_warden(&view->host, view->spool, &rules, err) < 0 ||
        (change_judge && rules_for_change_judge(change_judge, rules, err) < 0) ||
        process_drop_capabilities(err) < 0 || process_enter_domain(rules, err) < 0)
        return -1;
    int result = keep_ward(view, change_judge, err);
    kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) >= 0)
        continue;
    return result;
}

/* It holds the channel to the last, so that nobody takes the tree for dead while it lives. */
static _Noreturn void become_warden(const struct sandbox_spec *spec, const struct view *view,
                                    const struct spool *spool, int channel)
{
    if (!spool_move_in(spool, "sandbox-warden", spec->stdio, channel,
                       spec->change_judge ? spec->change_judge->channel : -1))
        _exit(1);
    process_yield_memory();
    struct error err;
    int result = confine_and_keep_ward(view, spec->change_judge, &err);
    spool_remove(spool);
    if (result < 0)
        jail_send_failure(SPOOL_CHANNEL_FD, JAIL_STAGE_OTHER, &err);
    _exit(0);
}

static pid_t start_in(const struct sandbox_spec *spec, const struct spool *spool, int *channel,
                      struct error *err)
{
    CLEANUP(view_done) struct view view = {0};
    CLEANUP(fd_close) int far_end = -1;
    if (view_plan(spec->manifest, spool->path, &view, err) < 0 || view_furnish(&view, err) < 0 ||
        unix_socket_pair(channel, &far_end, err) < 0)
        return -1;
    pid_t pid = fork();
    if (pid == 0)
        become_warden(spec, &view, spool, far_end);
    if (pid < 0)
        return error_errno(err, "cannot start a process");
    fd_close(&far_end);

    struct sandbox_spec on_host = {
        .manifest = &view.host, .command = spec->command, .term = spec->term};
    CLEANUP(jail_manifest_done) struct jail_manifest input = jail_input_begin(&on_host);
    rules_for_command(&view.host, &input);
    filter_add(spec->change_judge && spec->change_judge->hears_looks, &input.trap_filter);
    input.trap_required = true;
    return jail_input_hand_over(pid, *channel, spec->stdio, &input, err);
}

static pid_t start(const struct sandbox_spec *spec, int *channel, struct error *err)
{
    if (spec->network >= 0)
        return error_set(err, ERR_UNSUPPORTED, "the backend \"landlock\" cannot --join a run");
    int abi = 0;
    CLEANUP(spool_done) struct spool spool = {.lock = -1};
    if (require_scopes(&abi, err) < 0 || spool_make(spec->manifest, &spool, err) < 0)
        return -1;
    pid_t pid = start_in(spec, &spool, channel, err);
    if (pid < 0)
        spool_remove(&spool);
    return pid;
}

static int explain(const struct manifest *manifest, struct buf *out, struct error *err)
{
    static const char *const accesses[] = {"none", "read", "write"};
    int abi = 0;
    CLEANUP(view_done) struct view view = {0};
    if (require_scopes(&abi, err) < 0 || view_plan(manifest, SPOOL_EXAMPLE, &view, err) < 0)
        return -1;
    buf_printf(out,
               "No namespaces and no mounts. Landlock (ABI %d) gives this access to the host's "
               "paths,\nwhere " SPOOL_EXAMPLE " stands for a directory of the run's own:\n",
               abi);
    for (size_t i = 0; i < view.host.mount_count; i++) {
        const char *path = view.host.mounts[i].path;
        enum access access = view_access(&view.host, path);
        buf_printf(out, "  %-5s  %s%s\n", accesses[access], path,
                   view.floors[i] < access || view.host.mounts[i].guarded ? "  (through the warden)"
                                                                          : "");
    }
    buf_add_text(out, "The command has no capability, and a seccomp filter. It can connect only to "
                      "its own listeners.\n");
    return 0;
}

static bool looks_usable(void)
{
    int abi = 0;
    struct error ignored;
    return require_scopes(&abi, &ignored) == 0;
}

/* The warden is the command's ancestor, and has no capability. */
static bool can_guard(void)
{
    return looks_usable() && trap_can_guard(false);
}

const struct backend backend_landlock = {
    .name = "landlock",
    .isolates = true,
    .in_place = true,
    .preference = PREFER_IF_NAMED,
    .start = start,
    .explain = explain,
    .looks_usable = looks_usable,
    .can_guard = can_guard,
};
