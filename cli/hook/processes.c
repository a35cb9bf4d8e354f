#include "cli/hook/processes.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "base/text.h"

#define PROC_MAX_BYTES (4 << 20)
#define FORKED_WITHOUT_EXEC 0x40 /* the kernel's PF_FORKNOEXEC */

/* The fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_USER_TIME = 14,
    STAT_SYSTEM_TIME = 15,
    STAT_THREADS = 20,
    STAT_START = 22,
    STAT_CODE_START = 26, /* 0 in the middle of an exec or an exit */
};

void processes_read_file(long pid, const char *name, struct buf *out)
{
    struct error gone;
    CLEANUP(string_free) char *path = xasprintf("/proc/%ld/%s", pid, name);
    if (file_read(path, PROC_MAX_BYTES, out, &gone) < 0)
        buf_truncate(out, 0);
}

bool processes_read_status(long pid, const char *name, struct process *out)
{
    CLEANUP(buf_done) struct buf text = {0};
    processes_read_file(pid, name, &text);
    const char *after_name = strrchr(buf_text(&text), ')');
    if (!after_name || strlen(after_name) < sizeof(") S"))
        return false;
    long long fields[STAT_CODE_START + 1];
    char *rest = (char *)after_name + strlen(") S");
    for (int field = STAT_PARENT; field <= STAT_CODE_START; field++)
        fields[field] = strtoll(rest, &rest, 10);

    char state = after_name[2];
    bool has_ended = state == 'Z' && fields[STAT_THREADS] == 1;
    bool is_new = (fields[STAT_FLAGS] & FORKED_WITHOUT_EXEC) && state != 'S';
    *out = (struct process){
        .state = state,
        .parent = (long)fields[STAT_PARENT],
        .start_ticks = fields[STAT_START],
        .used_ticks = fields[STAT_USER_TIME] + fields[STAT_SYSTEM_TIME],
        .is_changing = !has_ended && (is_new || fields[STAT_CODE_START] == 0),
    };
    return true;
}

static bool is_shell(long pid)
{
    CLEANUP(buf_done) struct buf line = {0};
    processes_read_file(pid, "cmdline", &line);
    return text_ends_with(buf_text(&line), "sh");
}

bool processes_find_hook(struct process *out)
{
    *out = (struct process){.parent = getpid()};
    do {
        if (!processes_read_status(out->parent, "stat", out))
            return false;
    } while (is_shell(out->parent));
    return true;
}

static bool is_terminal(long pid, int fd)
{
    CLEANUP(string_free) char *path = xasprintf("/proc/%ld/fd/%d", pid, fd);
    CLEANUP(string_free) char *device = realpath(path, NULL);
    return device &&
           (text_starts_with(device, "/dev/pts/") || text_starts_with(device, "/dev/tty"));
}

bool processes_agent_is_interactive(void)
{
    struct process hook;
    const char *in_ci = setting_of("CI");
    if ((in_ci && strcmp(in_ci, "true") == 0) || !processes_find_hook(&hook) ||
        !is_terminal(hook.parent, STDIN_FILENO) || !is_terminal(hook.parent, STDOUT_FILENO))
        return false;
    CLEANUP(buf_wipe) struct buf line = {0};
    processes_read_file(hook.parent, "cmdline", &line);
    struct span rest = buf_span(&line);
    for (struct span word, flag; span_next(&rest, '\0', &word);)
        if (span_next(&word, '=', &flag) &&
            (span_equals(flag, "-p") || span_equals(flag, "--prompt")))
            return false;
    return true;
}
