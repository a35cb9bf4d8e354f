#include "cli/hook/other_hooks.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/hook/processes.h"
#include "cli/hook/settings/entries.h"

#define MAX_SHELLS 3

#define SAME_CALL_S 2     /* no hook of this call is older than ours by more */
#define BUSY_AGENT_MS 500 /* by then it has started them, or has heard the last one's answer */
#define LOOK_EVERY_US 500
#define WAIT_EVERY_US 5000
#define TIMEOUT_MARGIN_S 10

struct hook_search {
    const struct agent *agent;
    long agent_pid;
    long long start_ticks; /* of our own hook */
};

/* `writ hook`, or a shell that has started it. */
static bool is_ours(long pid, int depth)
{
    CLEANUP(buf_done) struct buf line = {0};
    processes_read_file(pid, "cmdline", &line);
    size_t program_len = strlen(buf_text(&line));
    if (program_len < line.len && strcmp(line.data + program_len + 1, "hook") == 0 &&
        text_starts_with(path_name(line.data), "writ"))
        return true;

    CLEANUP(string_free) char *list = xasprintf("task/%ld/children", pid);
    CLEANUP(buf_done) struct buf children = {0};
    processes_read_file(pid, list, &children);
    struct span rest = buf_span(&children);
    for (struct span child; depth > 0 && span_next(&rest, ' ', &child);)
        if (is_ours(strtol(child.data, NULL, 10), depth - 1))
            return true;
    return false;
}

static bool has_variable(long pid, const char *name)
{
    CLEANUP(buf_wipe) struct buf variables = {0};
    CLEANUP(string_free) char *start = xconcat(name, "=");
    processes_read_file(pid, "environ", &variables);
    return variables.len && memmem(variables.data, variables.len, start, strlen(start));
}

/* A hook has had all of its input. A server has not, and a command gets none. */
static bool has_input_of_hook(const struct agent *agent, long pid)
{
    struct stat status;
    CLEANUP(string_free) char *path = xasprintf("/proc/%ld/fd/0", pid);
    if (stat(path, &status) < 0)
        return false;
    if (S_ISSOCK(status.st_mode))
        return agent->hook->pid_variable && has_variable(pid, agent->hook->pid_variable);
    CLEANUP(fd_close)
    int input = S_ISFIFO(status.st_mode) ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    struct pollfd ended = {input, 0, 0};
    return input >= 0 && poll(&ended, 1, 0) > 0;
}

static bool is_other_hook(const struct hook_search *search, long pid)
{
    struct process process = {0};
    if (!processes_read_status(pid, "stat", &process) ||
        search->start_ticks - process.start_ticks > SAME_CALL_S * sysconf(_SC_CLK_TCK))
        return false;
    if (has_input_of_hook(search->agent, pid))
        return !is_ours(pid, MAX_SHELLS);
    /* A hook shows no input while it starts or ends, and the agent sleeps through both. */
    return processes_read_status(pid, "stat", &process) && process.is_changing;
}

enum hook_finding { FOUND_NOTHING, FOUND_BUSY_AGENT, FOUND_HOOK, FOUND_NO_AGENT };

static enum hook_finding look(const struct hook_search *search)
{
    struct error gone;
    CLEANUP(strings_done) struct strings threads = {0};
    CLEANUP(string_free) char *tasks = xasprintf("/proc/%ld/task", search->agent_pid);
    if (directory_list(tasks, &threads, &gone) < 0 || threads.count == 0)
        return FOUND_NO_AGENT;
    enum hook_finding finding = FOUND_NOTHING;
    for (size_t i = 0; i < threads.count; i++) {
        struct process thread = {0};
        CLEANUP(string_free) char *stat = xconcat("task/", threads.items[i], "/stat");
        CLEANUP(string_free) char *list = xconcat("task/", threads.items[i], "/children");
        CLEANUP(buf_done) struct buf children = {0};
        if (processes_read_status(search->agent_pid, stat, &thread) && thread.state != 'S')
            finding = FOUND_BUSY_AGENT;
        processes_read_file(search->agent_pid, list, &children);
        struct span rest = buf_span(&children);
        for (struct span child; span_next(&rest, ' ', &child);)
            if (is_other_hook(search, strtol(child.data, NULL, 10)))
                return FOUND_HOOK;
    }
    return finding;
}

/* Another hook may run tests or wait for a person, for as long as the agent waits for us. */
static void extend_deadline(struct hook_caller *caller)
{
    int64_t timeout_s = entries_timeout_s(caller->agent, caller_settings(caller));
    if (timeout_s > CALLER_DEADLINE_S + TIMEOUT_MARGIN_S)
        alarm((unsigned)(timeout_s - TIMEOUT_MARGIN_S));
}

/* The time that passes, and the agent's own: on a loaded machine it may hardly have run. */
struct agent_time {
    int64_t steady_ms;
    int64_t agent_ms;
};

static struct agent_time now(const struct hook_search *search)
{
    struct process agent = {0};
    processes_read_status(search->agent_pid, "stat", &agent);
    return (struct agent_time){clock_steady_ms(), agent.used_ticks * 1000 / sysconf(_SC_CLK_TCK)};
}

static bool has_had_time(const struct hook_search *search, struct agent_time since)
{
    return clock_steady_ms() - since.steady_ms > BUSY_AGENT_MS &&
           now(search).agent_ms - since.agent_ms > BUSY_AGENT_MS;
}

bool other_hooks_outlast(struct hook_caller *caller)
{
    struct process hook;
    if (!processes_find_hook(&hook) || access("/proc/thread-self/children", R_OK) < 0)
        return false;
    struct hook_search search = {caller->agent, hook.parent, hook.start_ticks};
    bool has_waited = false;
    struct agent_time since = now(&search);
    /* Twice in a row, since one thread can hand work to another while we look. */
    for (int quiet = 0; quiet < 2;) {
        enum hook_finding finding = look(&search);
        if (finding == FOUND_NO_AGENT)
            return false;
        if (finding == FOUND_HOOK && !has_waited)
            extend_deadline(caller);
        if (finding == FOUND_HOOK) {
            has_waited = true;
            since = now(&search);
        }
        bool is_quiet = finding == FOUND_NOTHING || has_had_time(&search, since);
        quiet = is_quiet ? quiet + 1 : 0;
        if (!is_quiet)
            usleep(finding == FOUND_HOOK ? WAIT_EVERY_US : LOOK_EVERY_US);
    }

    CLEANUP(strings_done) struct strings unseen = {0};
    entries_list_others(caller->agent, caller_settings(caller), true, &unseen);
    return unseen.count == 0;
}
