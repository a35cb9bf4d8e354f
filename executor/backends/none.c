/* The `none` backend: no confinement. Init still adopts orphans, so that the tree can be ended. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "executor/backends/init.h"

struct process {
    pid_t pid;
    pid_t parent;
};

static int prepare(const struct manifest *manifest, int *rules, int *network, struct error *err)
{
    (void)manifest;
    *rules = *network = -1;
    return prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ? error_errno(err, "cannot adopt orphans") : 0;
}

static int confine(int rules, struct error *err)
{
    (void)rules;
    (void)err;
    return 0;
}

static bool read_process(const char *name, struct process *out)
{
    int64_t pid = 0;
    int64_t parent = 0;
    struct error ignored;
    CLEANUP(buf_done) struct buf line = {0};
    CLEANUP(string_free) char *path = xasprintf("/proc/%s/stat", name);
    if (!text_to_number(span_of(name), INT32_MAX, &pid) ||
        file_read(path, 4096, &line, &ignored) < 0)
        return false;

    /* "PID (NAME) STATE PARENT ...", where NAME may hold anything. */
    const char *name_end = strrchr(buf_text(&line), ')');
    struct span rest = span_of(name_end ? name_end : "");
    struct span field = {0};
    for (int i = 0; i < 3; i++)
        span_next(&rest, ' ', &field);
    if (!text_to_number(field, INT32_MAX, &parent))
        return false;
    *out = (struct process){(pid_t)pid, (pid_t)parent};
    return true;
}

static void signal_below(struct process *all, size_t count, pid_t parent, int signal_number)
{
    for (size_t i = 0; i < count; i++) {
        if (all[i].parent != parent)
            continue;
        all[i].parent = 0;
        kill(all[i].pid, signal_number);
        signal_below(all, count, all[i].pid, signal_number);
    }
}

static void signal_all(int signal_number)
{
    struct error ignored;
    CLEANUP(strings_done) struct strings names = {0};
    if (directory_list("/proc", &names, &ignored) < 0)
        return;
    struct process *all = xcalloc(names.count, sizeof(*all));
    size_t count = 0;
    for (size_t i = 0; i < names.count; i++)
        count += read_process(names.items[i], &all[count]);
    signal_below(all, count, getpid(), signal_number);
    free(all);
}

static pid_t start(const struct sandbox_spec *spec, int channel, struct error *err)
{
    if (spec->network >= 0)
        return error_set(err, ERR_USAGE, "the backend \"none\" cannot join another run's loopback");
    pid_t pid = fork();
    if (pid == 0)
        init_main(spec, &(struct init_steps){prepare, confine, signal_all}, channel);
    return pid < 0 ? error_errno(err, "cannot start a process") : pid;
}

static int explain(const struct manifest *manifest, struct buf *out, struct error *err)
{
    (void)manifest;
    (void)err;
    buf_add_text(out, "Nothing is confined. Only the directory and the variables apply.\n");
    return 0;
}

const struct backend backend_none = {.name = "none", .start = start, .explain = explain};
