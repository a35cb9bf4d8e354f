/* The `bubblewrap` backend, for hosts that let bwrap have namespaces, or that lack Landlock. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "base/file.h"
#include "base/text.h"
#include "executor/backends/bubblewrap/arguments.h"
#include "executor/backends/cgroup.h"
#include "executor/backends/letter.h"
#include "executor/backends/mount_by_path.h"
#include "executor/backends/namespaces.h"

#define COMPLAINT_MAX_BYTES 500

/* bwrap's descriptors, after init's. */
enum { PROGRAM_FD = LETTER_FD + 1, OPTIONS_FD };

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
static _Noreturn void become_bwrap(const char *program, int channel, int letter, int options,
                                   int complaints)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    int fds[] = {
        null,
        null,
        complaints,
        [LETTER_CHANNEL_FD] = channel,
        [LETTER_FD] = letter,
        [PROGRAM_FD] = open("/proc/self/exe", O_PATH | O_CLOEXEC),
        [OPTIONS_FD] = options,
    };
    char *argv[] = {"bwrap",
                    "--args",
                    xasprintf("%d", OPTIONS_FD),
                    xasprintf("/proc/self/fd/%d", PROGRAM_FD),
                    LETTER_FLAG,
                    NULL};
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
    return namespaces_in_doubt() ? namespaces_refused(err) : -1;
}

static pid_t start(const struct sandbox_spec *spec, int channel, struct error *err)
{
    const char *program = NULL;
    if (spec->network >= 0)
        return error_set(err, ERR_UNSUPPORTED, "the backend \"bubblewrap\" cannot --join a run");
    if (find_program(&program, err) < 0)
        return -1;
    CLEANUP(strings_done) struct strings files = {0};
    CLEANUP(fd_close) int options = prepare_options(spec->manifest, &files, err);
    CLEANUP(fd_close) int near_end = -1;
    CLEANUP(fd_close) int far_end = -1;
    if (options < 0 || channel_open(&near_end, &far_end, err) < 0)
        return -1;

    CLEANUP(fd_close) int complaints = memfd_create("complaints", MFD_CLOEXEC);
    pid_t pid = complaints < 0 ? -1 : fork();
    if (pid == 0 && cgroups_join_uncounted(&spec->manifest->cgroups, err) < 0) {
        dprintf(complaints, "%s", err->message);
        _exit(1);
    }
    if (pid == 0)
        become_bwrap(program, channel, far_end, options, complaints);
    if (pid < 0)
        return error_errno(err, "cannot start bwrap");
    fd_close(&far_end);

    CLEANUP(message_done) struct message ready = {0};
    if (channel_receive(near_end, &ready, err) < 0) {
        waitpid(pid, NULL, 0);
        return explain_failure(complaints, err);
    }
    channel_send_fds(near_end, "spec", letter_write(spec, &files), spec->stdio, COUNT(spec->stdio));
    return pid;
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

const struct backend backend_bubblewrap = {
    .name = "bubblewrap",
    .isolates = true,
    .has_egress = true,
    .preference = PREFER_IF_ALLOWED,
    .start = start,
    .explain = explain,
};
