#include "jail/descendants.h"

#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

struct process_link {
    pid_t pid;
    pid_t parent;
};

static bool read_process(const char *name, struct process_link *out)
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
    *out = (struct process_link){(pid_t)pid, (pid_t)parent};
    return true;
}

static void signal_below(struct process_link *all, size_t count, pid_t parent, int signal_number)
{
    for (size_t i = 0; i < count; i++) {
        if (all[i].parent != parent)
            continue;
        all[i].parent = 0;
        kill(all[i].pid, signal_number);
        signal_below(all, count, all[i].pid, signal_number);
    }
}

void descendants_signal(int signal_number)
{
    struct error ignored;
    CLEANUP(strings_done) struct strings names = {0};
    if (directory_list("/proc", &names, &ignored) < 0)
        return;
    struct process_link *all = xcalloc(names.count, sizeof(*all));
    size_t count = 0;
    for (size_t i = 0; i < names.count; i++)
        count += read_process(names.items[i], &all[count]);
    signal_below(all, count, getpid(), signal_number);
    free(all);
}
