#include "jail/init.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

/* A frozen tree is stopped again this often, in case a timer has woken one of its processes. */
#define FREEZE_REPEAT_MS 100

/* poll() does not count the time that the machine sleeps, so no wait is longer than this. */
#define LONGEST_WAIT_MS 1000

int init_begin(struct jail *jail, struct init *out, struct error *err)
{
    sigset_t heard;
    sigemptyset(&heard);
    sigaddset(&heard, SIGCHLD);
    /* In a session that would come from a command, as by `pkill -f`, and not from our parent. */
    if (!jail->in_session)
        sigaddset(&heard, SIGTERM);
    *out =
        (struct init){jail, signalfd(-1, &heard, SFD_CLOEXEC), .launcher = -1, .status = SIGKILL};
    return out->signals < 0 ? error_errno(err, "cannot watch for signals") : 0;
}

void init_tell_started(struct jail *jail)
{
    /*
     * So that the other end of a pipe sees it close when the command closes it. The supervisor
     * still has its copies, so this is never the last close, which a socket can make wait.
     */
    for (int fd = 0; fd < JAIL_CHANNEL_FD; fd++)
        close(fd);
    jail_send_fds(JAIL_CHANNEL_FD, JAIL_STARTED, NULL, 0);
    fd_close(&jail->rules);
    fd_close(&jail->root);
    fd_close(&jail->mount_namespace);
    fd_close(&jail->network);
    fd_close(&jail->warden);
}

static void on_signal(struct init *init)
{
    struct signalfd_siginfo info;
    if (read(init->signals, &info, sizeof(info)) < 0 || info.ssi_signo == SIGTERM)
        init->done = true;

    int status = 0;
    pid_t pid = 0;
    while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0) {
        if (pid != init->command)
            continue;
        if (!WIFSTOPPED(status)) {
            init->status = status;
            init->done = init->exited = true;
        } else if (!init->frozen && init->launcher >= 0) {
            kill(pid, SIGCONT); /* or no later command would start */
        } else if (!init->frozen && init->jail->terminal >= 0) {
            jail_offer(JAIL_CHANNEL_FD, JAIL_SUSPENDED);
        }
    }
    init->is_childless = pid < 0;
    init->done |= init->is_childless;
}

static void pass_signal(struct init *init, int number)
{
    if (init->frozen && number != SIGCONT && number != SIGTSTP)
        init->done = number == SIGINT || number == SIGTERM || number == SIGHUP;
    if (!(init->frozen && number == SIGCONT) && kill(-init->command, number) < 0)
        kill(init->command, number);
}

/* JAIL_KILL ends the tree, and so do a closed channel and a message that has no place here. */
static void on_message(struct init *init)
{
    CLEANUP(jail_message_done) struct jail_message message = {0};
    struct error ignored;
    bool received = jail_receive(JAIL_CHANNEL_FD, &message, &ignored) == 0;
    if (received && message.type == JAIL_TERM)
        init->jail->manifest.term = message.term;
    else if (received && message.type == JAIL_SIGNAL && init->command > 0)
        pass_signal(init, message.signal_number);
    else
        init->done =
            !received || message.type != JAIL_ENTER || !jail_send(init->launcher, &message);
}

/* Acts on the term, and gives the time at which to look again. */
static int64_t keep_term(struct init *init)
{
    const struct sandbox_term *term = &init->jail->manifest.term;
    int64_t now_ms = clock_steady_ms();
    if (now_ms >= term->end_ms) {
        init->overdue = init->done = true;
        return now_ms;
    }

    bool lapsed = now_ms >= term->freeze_ms;
    if (lapsed || init->frozen)
        init->jail->mode->signal_all(lapsed ? SIGSTOP : SIGCONT);
    if (lapsed != init->frozen)
        jail_offer(JAIL_CHANNEL_FD, lapsed ? JAIL_FROZEN : JAIL_THAWED);
    init->frozen = lapsed;

    int64_t next_ms = lapsed ? now_ms + FREEZE_REPEAT_MS : term->freeze_ms;
    if (next_ms > now_ms + LONGEST_WAIT_MS)
        next_ms = now_ms + LONGEST_WAIT_MS;
    return next_ms < term->end_ms ? next_ms : term->end_ms;
}

void init_watch(struct init *init)
{
    init->done = init->exited = false;
    while (!init->done) {
        struct pollfd sources[] = {{init->signals, POLLIN, 0}, {JAIL_CHANNEL_FD, POLLIN, 0}};
        if (poll(sources, COUNT(sources), clock_timeout_ms(keep_term(init))) < 0 && errno != EINTR)
            return;
        if (sources[0].revents)
            on_signal(init);
        if (sources[1].revents && !init->done)
            on_message(init);
    }
}

static int64_t to_ms(struct timeval time)
{
    return (int64_t)time.tv_sec * 1000 + time.tv_usec / 1000;
}

void init_end_tree(const struct init *init)
{
    for (pid_t pid = waitpid(-1, NULL, WNOHANG | __WALL); pid >= 0;) {
        if (pid == 0)
            init->jail->mode->signal_all(SIGKILL);
        pid = waitpid(-1, NULL, (pid == 0 ? 0 : WNOHANG) | __WALL);
    }
}

struct jail_message init_describe_end(const struct init *init)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_CHILDREN, &usage);
    struct jail_message ended = {.type = JAIL_ENDED};
    ended.end.status = init->status;
    ended.end.overdue = init->overdue;
    ended.end.usage =
        (struct sandbox_usage){to_ms(usage.ru_utime), to_ms(usage.ru_stime), usage.ru_maxrss};
    return ended;
}
