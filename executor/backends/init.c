#include "executor/backends/init.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/clock.h"
#include "base/file.h"
#include "executor/backends/cgroup.h"
#include "executor/backends/command.h"
#include "executor/backends/trap.h"

/* A frozen tree is stopped again this often, in case a timer has woken one of its processes. */
#define FREEZE_REPEAT_MS 100

/* poll() does not count the time that the machine sleeps, so no wait is longer than this. */
#define LONGEST_WAIT_MS 1000

struct init {
    const struct init_steps *steps;
    struct sandbox_term term;
    int signals;
    int terminal;
    pid_t command;
    int status; /* as from waitpid */
    bool frozen;
    bool overdue;
    bool done;
};

static int start(struct init *init, const struct sandbox_spec *spec, int rules, int network,
                 struct error *err)
{
    sigset_t heard;
    sigemptyset(&heard);
    sigaddset(&heard, SIGCHLD);
    sigaddset(&heard, SIGTERM);
    init->signals = signalfd(-1, &heard, SFD_CLOEXEC);
    if (init->signals < 0)
        return error_errno(err, "cannot watch for signals");

    CLEANUP(fd_close) int master = -1;
    if (command_open_terminal(&master, &init->terminal, err) < 0)
        return -1;
    if (master >= 0)
        channel_send_fds(INIT_CHANNEL_FD, "terminal", NULL, &master, 1);
    enum egress_need egress = spec->manifest->egress;
    CLEANUP(fd_close) int trap = egress == EGRESS_NONE ? -1 : trap_set(err);
    if (trap < 0 && egress == EGRESS_REQUIRED)
        return -1;
    if (command_start(spec, init->steps, rules, init->terminal, &init->command, err) < 0)
        return -1;

    /*
     * So that the other end of a pipe sees it close when the command closes it. The supervisor
     * still has its copies, so this is never the last close, which a socket can make wait.
     */
    for (int fd = 0; fd < INIT_CHANNEL_FD; fd++)
        close(fd);
    channel_send_fds(INIT_CHANNEL_FD, "started", NULL, (int[]){network, trap},
                     trap >= 0 ? 2 : network >= 0);
    return 0;
}

static void on_signal(struct init *init)
{
    struct signalfd_siginfo info;
    if (read(init->signals, &info, sizeof(info)) < 0 || info.ssi_signo == SIGTERM)
        init->done = true;

    int status = 0;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;) {
        if (pid != init->command)
            continue;
        if (!WIFSTOPPED(status)) {
            init->status = status;
            init->done = true;
        } else if (!init->frozen && init->terminal >= 0) {
            channel_offer(INIT_CHANNEL_FD, "suspended", NULL);
        }
    }
}

static void on_message(struct init *init)
{
    CLEANUP(message_done) struct message message = {0};
    struct error ignored;
    if (channel_receive(INIT_CHANNEL_FD, &message, &ignored) < 0 || message_is(&message, "kill")) {
        init->done = true;
    } else if (message_is(&message, "term")) {
        init->term.freeze_ms = message_number(&message, "freeze_ms");
        init->term.end_ms = message_number(&message, "end_ms");
    } else {
        int number = (int)message_number(&message, "number");
        if (init->frozen && number != SIGCONT && number != SIGTSTP)
            init->done = number == SIGINT || number == SIGTERM || number == SIGHUP;
        if (!(init->frozen && number == SIGCONT) && kill(-init->command, number) < 0)
            kill(init->command, number);
    }
}

/* Acts on the term, and gives the time at which to look again. */
static int64_t keep_term(struct init *init)
{
    int64_t now_ms = clock_steady_ms();
    if (now_ms >= init->term.end_ms) {
        init->overdue = init->done = true;
        return now_ms;
    }

    bool lapsed = now_ms >= init->term.freeze_ms;
    if (lapsed || init->frozen)
        init->steps->signal_all(lapsed ? SIGSTOP : SIGCONT);
    if (lapsed != init->frozen)
        channel_offer(INIT_CHANNEL_FD, lapsed ? "frozen" : "thawed", NULL);
    init->frozen = lapsed;

    int64_t next_ms = lapsed ? now_ms + FREEZE_REPEAT_MS : init->term.freeze_ms;
    if (next_ms > now_ms + LONGEST_WAIT_MS)
        next_ms = now_ms + LONGEST_WAIT_MS;
    return next_ms < init->term.end_ms ? next_ms : init->term.end_ms;
}

static void watch(struct init *init)
{
    while (!init->done) {
        struct pollfd sources[] = {{init->signals, POLLIN, 0}, {INIT_CHANNEL_FD, POLLIN, 0}};
        if (poll(sources, COUNT(sources), clock_timeout_ms(keep_term(init))) < 0 && errno != EINTR)
            return;
        if (sources[0].revents)
            on_signal(init);
        if (sources[1].revents && !init->done)
            on_message(init);
    }
}

static json_int_t to_ms(struct timeval time)
{
    return (json_int_t)time.tv_sec * 1000 + time.tv_usec / 1000;
}

static void end_tree(struct init *init)
{
    for (pid_t pid = waitpid(-1, NULL, WNOHANG | __WALL); pid >= 0;) {
        if (pid == 0)
            init->steps->signal_all(SIGKILL);
        pid = waitpid(-1, NULL, (pid == 0 ? 0 : WNOHANG) | __WALL);
    }
    fd_close(&init->terminal);

    struct rusage usage = {0};
    getrusage(RUSAGE_CHILDREN, &usage);
    channel_send(INIT_CHANNEL_FD, "ended",
                 json_pack("{s:i, s:b, s:I, s:I, s:I}", "status", init->status, "overdue",
                           init->overdue, "user_ms", to_ms(usage.ru_utime), "system_ms",
                           to_ms(usage.ru_stime), "max_rss_kb", (json_int_t)usage.ru_maxrss));
}

void init_fail(const struct error *cause)
{
    channel_send_error(INIT_CHANNEL_FD, cause);
    _exit(1);
}

void init_begin(const int stdio[3], int channel)
{
    int fds[] = {stdio[0], stdio[1], stdio[2], [INIT_CHANNEL_FD] = channel};
    if (!fds_arrange(fds, COUNT(fds)) || fcntl(INIT_CHANNEL_FD, F_SETFD, FD_CLOEXEC) < 0)
        _exit(1);
    sigset_t all;
    sigfillset(&all);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_SETMASK, &all, NULL);
    if ((getsid(0) != getpid() && setsid() < 0) || prctl(PR_SET_PDEATHSIG, SIGTERM) < 0) {
        struct error err;
        error_format_errno(&err, "cannot start the sandbox's first process");
        init_fail(&err);
    }
    prctl(PR_SET_NAME, "sandbox-init");
}

void init_run(const struct sandbox_spec *spec, const struct init_steps *steps, int rules,
              int network)
{
    struct init init = {.steps = steps, .term = spec->term, .terminal = -1, .status = SIGKILL};
    struct error err;
    if (start(&init, spec, rules, network, &err) < 0)
        init_fail(&err);
    fd_close(&rules);
    fd_close(&network);
    watch(&init);
    end_tree(&init);
    _exit(0);
}

void init_main(const struct sandbox_spec *spec, const struct init_steps *steps, int channel)
{
    init_begin(spec->stdio, channel);
    int rules = -1;
    int network = -1;
    struct error err;
    if (cgroups_join(&spec->manifest->cgroups, &err) < 0 ||
        steps->prepare(spec->manifest, &rules, &network, &err) < 0)
        init_fail(&err);
    init_run(spec, steps, rules, network);
}
