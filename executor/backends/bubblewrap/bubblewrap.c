/* The `bubblewrap` backend, for hosts that let bwrap have namespaces, or that lack Landlock. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/system/unix_socket.h"
#include "base/text.h"
#include "executor/backends/bubblewrap/arguments.h"
#include "executor/backends/cgroup.h"
#include "executor/backends/jail_input.h"
#include "executor/backends/jail_program.h"
#include "executor/backends/mount_by_path.h"
#include "executor/backends/namespaces.h"
#include "executor/backends/obstacles.h"
#include "executor/guard/calls/trap.h"
#include "jail/shared/process.h"

#define COMPLAINT_MAX_BYTES 500

/* bwrap's descriptors, after the jail's. */
enum { PROGRAM_FD = JAIL_CHANNEL_FD + 1, OPTIONS_FD };

/* Not PATH, which may hold a directory that a command can write. */
static const char *const programs[] = {"/usr/bin/bwrap", "/usr/local/bin/bwrap",
                                       "/run/current-system/sw/bin/bwrap"};

static int find_program(const char **out, struct error *err)
{
    for (size_t i = 0; i < COUNT(programs); i++) {
        *out = programs[i];
        if (access(*out, X_OK) == 0)
            return 0;
    }
    return error_set(err, ERR_UNSUPPORTED,
                     "bwrap is not installed\n  run: sudo apt-get install bubblewrap");
}

/* Gives a file with the options, which a command line would show to every user. */
static int prepare_options(const struct manifest *manifest, struct strings *files,
                           struct error *err)
{
    CLEANUP(strings_done) struct strings options = {0};
    if (bubblewrap_arguments(manifest, &options, files, err) < 0)
        return -1;
    for (size_t i = 0; i < manifest->mount_count; i++) {
        const struct mount *outer = bubblewrap_private_outer(manifest, &manifest->mounts[i]);
        if (outer && mount_point_prepare(outer->source, outer->path, &manifest->mounts[i], err) < 0)
            return -1;
    }

    CLEANUP(buf_done) struct buf text = {0};
    for (size_t i = 0; i < options.count; i++)
        buf_add(&text, options.items[i], strlen(options.items[i]) + 1);
    CLEANUP(fd_close) int file = memfd_create("options", MFD_CLOEXEC);
    if (file < 0 || pwrite(file, text.data, text.len, 0) != (ssize_t)text.len)
        return error_errno(err, "cannot write bwrap's options");
    return TAKE_FD(file);
}

/* It gets none of the command's streams: it would mount a terminal among them into the sandbox. */
static _Noreturn void become_bwrap(const char *program, int channel, int jail, int options,
                                   int complaints)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    int fds[] = {
        null,
        null,
        complaints,
        [JAIL_CHANNEL_FD] = channel,
        [PROGRAM_FD] = jail,
        [OPTIONS_FD] = options,
    };
    char *argv[] = {"bwrap",
                    "--args",
                    xasprintf("%d", OPTIONS_FD),
                    xasprintf("/proc/self/fd/%d", PROGRAM_FD),
                    "contained",
                    NULL};
    process_yield_memory();
    if (fds_arrange(fds, COUNT(fds)))
        execve(program, argv, (char *[]){NULL});
    _exit(1);
}

static int explain_failure(int complaints, struct error *err)
{
    char text[COMPLAINT_MAX_BYTES];
    ssize_t len = pread(complaints, text, sizeof(text), 0);
    struct span said = span_trim((struct span){text, len > 0 ? (size_t)len : 0});
    error_format(err, ERR_UNSUPPORTED, "the sandbox did not start: %.*s", (int)said.len, said.data);
    return obstacles_exist() ? namespaces_refused(err) : -1;
}

static pid_t start(const struct sandbox_spec *spec, int *channel, struct error *err)
{
    const char *program = NULL;
    if (spec->network >= 0)
        return error_set(err, ERR_UNSUPPORTED, "the backend \"bubblewrap\" cannot --join a run");
    if (find_program(&program, err) < 0)
        return -1;
    CLEANUP(strings_done) struct strings files = {0};
    CLEANUP(fd_close) int options = prepare_options(spec->manifest, &files, err);
    CLEANUP(fd_close) int jail = options < 0 ? -1 : jail_program_open(err);
    CLEANUP(fd_close) int far_end = -1;
    if (jail < 0 || unix_socket_pair(channel, &far_end, err) < 0)
        return -1;

    CLEANUP(fd_close) int complaints = memfd_create("complaints", MFD_CLOEXEC);
    pid_t pid = complaints < 0 ? -1 : fork();
    if (pid == 0 && cgroups_join_uncounted(&spec->manifest->cgroups, err) < 0) {
        dprintf(complaints, "%s", err->message);
        _exit(1);
    }
    if (pid == 0)
        become_bwrap(program, far_end, jail, options, complaints);
    if (pid < 0)
        return error_errno(err, "cannot start bwrap");
    fd_close(&far_end);

    CLEANUP(jail_message_done) struct jail_message ready = {0};
    if (jail_expect(*channel, JAIL_READY, &ready, err) < 0) {
        shutdown(*channel, SHUT_WR);
        waitpid(pid, NULL, 0);
        return ready.type ? -1 : explain_failure(complaints, err);
    }
    CLEANUP(jail_manifest_done) struct jail_manifest input = jail_input_begin(spec);
    jail_input_add_rules(spec->manifest, &files, &input);
    input.pauses = true;
    strings_done(&input.cgroups); /* bwrap has joined them */
    return jail_input_hand_over(pid, *channel, spec->stdio, &input, err);
}

static int explain(const struct manifest *manifest, struct buf *out, struct error *err)
{
    CLEANUP(strings_done) struct strings options = {0};
    CLEANUP(strings_done) struct strings files = {0};
    if (bubblewrap_arguments(manifest, &options, &files, err) < 0)
        return -1;
    buf_add_text(out, "bwrap");
    for (size_t i = 0; i < options.count; i++) {
        buf_add_text(out, text_starts_with(options.items[i], "--") ? " \\\n  " : " ");
        text_shell_quote(out, options.items[i]);
    }
    buf_add_text(
        out,
        "\nInside it, the command gets a seccomp filter, and Landlock if the kernel has it.\n");
    return 0;
}

static bool can_guard(void)
{
    return trap_can_guard(true);
}

const struct backend backend_bubblewrap = {
    .name = "bubblewrap",
    .isolates = true,
    .has_egress = true,
    .needs_resizing = true, /* the bwrap of Ubuntu 22.04 has no --size */
    .preference = PREFER_IF_ALLOWED,
    .start = start,
    .explain = explain,
    .can_guard = can_guard,
};
