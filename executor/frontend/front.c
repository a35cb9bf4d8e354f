#include "executor/frontend/front.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/system/channel.h"
#include "base/text.h"
#include "executor/frontend/terminal.h"

static const int handled_signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                      SIGUSR1, SIGUSR2, SIGTSTP, SIGWINCH};

/* Ends an unfinished escape sequence, and selects plain letters in the default colours. */
#define PLAIN_TEXT "\030\033[m\017\033(B"

struct front {
    int channel;
    int signals;
    bool started;
    bool interrupted;
    struct terminal terminal;
    struct front_asks asks;
    struct run_result result; /* its report is NULL until the end */
};

static int catch_signals(struct front *front, struct error *err)
{
    sigset_t caught;
    sigemptyset(&caught);
    for (size_t i = 0; i < COUNT(handled_signals); i++) {
        /* What the caller ignores, as nohup does, the command inherits as ignored too. */
        struct sigaction action;
        if (sigaction(handled_signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&caught, handled_signals[i]);
    }
    sigprocmask(SIG_BLOCK, &caught, NULL);
    front->signals = signalfd(-1, &caught, SFD_CLOEXEC);
    return front->signals < 0 ? error_errno(err, "cannot watch for signals") : 0;
}

static void pass_signal(const struct front *front, int number)
{
    channel_send(front->channel, "signal", json_pack("{s:i}", "number", number));
}

/*
 * Stops as the command has, so that the caller's shell gets its terminal back, and goes on with it.
 */
static void suspend(struct front *front, pid_t whom)
{
    terminal_release(&front->terminal);
    prompt_hide(&front->asks.prompt);
    sigset_t stop;
    sigset_t before;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    kill(whom, SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &stop, &before);
    sigprocmask(SIG_SETMASK, &before, NULL);

    terminal_resize(&front->terminal);
    if (front->started)
        pass_signal(front, SIGCONT);
}

static void on_signal(struct front *front)
{
    struct signalfd_siginfo info;
    if (read(front->signals, &info, sizeof(info)) < 0)
        return;
    int number = (int)info.ssi_signo;
    bool ends = number != SIGWINCH && number != SIGTSTP;
    front->interrupted |= ends && number != SIGUSR1 && number != SIGUSR2;
    if (number == SIGWINCH && front->terminal.master >= 0)
        terminal_resize(&front->terminal);
    else if (front->started || ends)
        pass_signal(front, number);
    /* With a terminal, the supervisor says when the command has stopped. */
    if (number == SIGTSTP && front->terminal.master < 0)
        suspend(front, getpid());
}

/* For a line of our own. Beside an open prompt, the command's output stays held back. */
static void make_room(struct front *front)
{
    if (front->asks.prompt.stage <= PROMPT_HIDDEN)
        terminal_release(&front->terminal);
}

/* The command may have left the screen in a state that hides what is printed next. */
static void make_room_for_ask(struct front *front)
{
    make_room(front);
    if (front->terminal.master >= 0 && isatty(STDERR_FILENO))
        fputs(PLAIN_TEXT, stderr);
}

static int on_message(struct front *front, struct error *err)
{
    CLEANUP(message_done) struct message message = {0};
    if (channel_receive(front->channel, &message, err) < 0)
        return -1;
    if (message_is(&message, "started")) {
        front->started = true;
        terminal_attach(&front->terminal, message_take_fd(&message, 0));
    } else if (message_is(&message, "suspended")) {
        /* Ctrl-Z on a raw terminal reached the command alone, and was meant for our whole job. */
        suspend(front, front->terminal.raw && tcgetpgrp(STDIN_FILENO) == getpgrp() ? 0 : getpid());
    } else if (message_is(&message, "asking")) {
        make_room_for_ask(front);
        approval_announce(&front->asks, json_object_get(message.body, "approval"));
    } else if (message_is(&message, "answered")) {
        make_room(front);
        approval_conclude(&front->asks, json_object_get(message.body, "approval"));
    } else if (message_is(&message, "recording")) {
        /* So that the caller's next command finds the run finished in the audit log. */
        CLEANUP(fd_close) int reply = message_take_fd(&message, 0);
        poll(&(struct pollfd){reply, POLLIN, 0}, 1, (int)message_number(&message, "timeout_ms"));
    } else if (message_is(&message, "notice")) {
        CLEANUP(string_free) char *text = json_to_bytes(json_object_get(message.body, "text"));
        make_room(front);
        text_print(stderr, "writ: %s\n", text ? text : "");
    } else {
        return run_result_from_json(message.body, &front->result, err);
    }
    return 0;
}

static int relay(struct front *front, struct error *err)
{
    while (!front->result.report) {
        struct pollfd sources[3 + TERMINAL_SOURCES] = {{front->channel, POLLIN, 0},
                                                       {front->signals, POLLIN, 0}};
        int timeout_ms = prompt_watch(&front->asks.prompt, sources + 2);
        /* While a question is on the screen, the command neither writes there nor gets keys. */
        bool prompting = sources[2].fd >= 0;
        if (!prompting) {
            int terminal_ms = terminal_watch(&front->terminal, sources + 3);
            timeout_ms = timeout_ms >= 0 ? timeout_ms : terminal_ms;
        }
        if (poll(sources, prompting ? 3 : COUNT(sources), timeout_ms) < 0 && errno != EINTR)
            return error_errno(err, "cannot wait for the command");
        terminal_relay(&front->terminal, sources + 3);
        approval_relay(&front->asks, sources + 2);
        if (sources[1].revents)
            on_signal(front);
        if (sources[0].revents && on_message(front, err) < 0)
            return -1;
    }
    return 0;
}

int front_serve(int channel, const struct approver *approver, struct run_result *out,
                struct error *err)
{
    struct front front = {.channel = channel, .terminal.master = -1, .asks.approver = approver};
    int result = catch_signals(&front, err) < 0 ? -1 : relay(&front, err);
    terminal_done(&front.terminal);
    front_asks_done(&front.asks);
    fd_close(&front.signals);

    /* The signals stay blocked: the run is over, and its report is still to be written. */
    if (result < 0 && !front.started)
        return -1;
    struct report lost = {.ending = {OUTCOME_ABANDONED, "stopped: its supervisor was killed"}};
    *out = result < 0 ? run_result_of(&lost) : front.result;
    out->interrupted = front.interrupted;
    return 0;
}
