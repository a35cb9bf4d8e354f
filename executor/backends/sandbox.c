#include "executor/backends/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "base/clock.h"
#include "base/file.h"
#include "executor/backends/mount_api.h"
#include "executor/backends/spare.h"

/* How long init gets to end the tree before it is killed itself. */
#define INIT_PATIENCE_MS 1000
#define CLEARING_PATIENCE_MS 10000

/* With namespaces, the kernel reports init's death only after that of every process inside. */
static void reap_init(struct sandbox *sandbox)
{
    if (sandbox->init <= 0)
        return;
    while (waitpid(sandbox->init, NULL, 0) < 0 && errno == EINTR)
        continue;
    sandbox->init = 0;
}

static void end_without_word(struct sandbox *sandbox)
{
    if (sandbox->init > 0)
        kill(sandbox->init, SIGKILL);
    reap_init(sandbox);
    sandbox->ended = true;
    sandbox->end = (struct sandbox_end){.status = 128 + SIGKILL, .signaled = true};
}

static int await_start(struct sandbox *sandbox, struct error *err)
{
    for (;;) {
        CLEANUP(message_done) struct message message = {0};
        if (channel_receive(sandbox->channel, &message, err) < 0)
            return -1;
        if (message_is(&message, "terminal"))
            sandbox->terminal = message_take_fd(&message, 0);
        if (message_is(&message, "started")) {
            sandbox->network = message_take_fd(&message, 0);
            sandbox->trap = message_take_fd(&message, 1);
            return 0;
        }
    }
}

/* Either would lead out of the sandbox, to the host's files. */
static int require_streams(const int stdio[3], struct error *err)
{
    for (int i = 0; i < 3; i++)
        if (fd_is_directory(stdio[i]) || (fcntl(stdio[i], F_GETFL) & O_PATH))
            return error_set(err, ERR_USAGE, "descriptor %d is a directory or a path, not a stream",
                             i);
    return 0;
}

static int start_init(const struct sandbox_spec *spec, struct sandbox *sandbox, struct error *err)
{
    if (spec->spare && spare_brief(spec->spare, spec)) {
        sandbox->channel = TAKE_FD(spec->spare->channel);
        sandbox->init = spec->spare->init;
        spec->spare->init = 0;
        return 0;
    }
    CLEANUP(fd_close) int far_end = -1;
    if (channel_open(&sandbox->channel, &far_end, err) < 0)
        return -1;
    sandbox->init = spec->backend->start(spec, far_end, err);
    return sandbox->init < 0 ? -1 : 0;
}

int sandbox_start(const struct sandbox_spec *spec, struct sandbox **out, struct error *err)
{
    CLEANUP(sandbox_free) struct sandbox *sandbox = xcalloc(1, sizeof(*sandbox));
    *sandbox = (struct sandbox){spec->backend, .channel = -1, .terminal = -1,
                                .network = -1, .trap = -1,    .ended = true};
    if (require_streams(spec->stdio, err) < 0 || start_init(spec, sandbox, err) < 0)
        return -1;
    if (await_start(sandbox, err) < 0) {
        /* The channel closes once the backend has cleared up. */
        poll(&(struct pollfd){sandbox->channel, POLLRDHUP, 0}, 1, CLEARING_PATIENCE_MS);
        end_without_word(sandbox);
        return -1;
    }
    sandbox->ended = false;
    *out = TAKE(sandbox);
    return 0;
}

enum sandbox_event sandbox_next(struct sandbox *sandbox)
{
    CLEANUP(message_done) struct message message = {0};
    struct error ignored;
    if (channel_receive(sandbox->channel, &message, &ignored) < 0) {
        end_without_word(sandbox);
        return SANDBOX_ENDED;
    }
    if (message_is(&message, "suspended"))
        return SANDBOX_SUSPENDED;
    if (message_is(&message, "frozen"))
        return SANDBOX_FROZEN;
    if (message_is(&message, "thawed"))
        return SANDBOX_THAWED;

    int status = (int)message_number(&message, "status");
    sandbox->ended = true;
    sandbox->end = (struct sandbox_end){
        .status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
        .signaled = WIFSIGNALED(status),
        .overdue = json_is_true(json_object_get(message.body, "overdue")),
        .usage = {message_number(&message, "user_ms"), message_number(&message, "system_ms"),
                  message_number(&message, "max_rss_kb")},
    };
    return SANDBOX_ENDED;
}

void sandbox_signal(struct sandbox *sandbox, int signal_number)
{
    channel_send(sandbox->channel, "signal", json_pack("{s:i}", "number", signal_number));
}

void sandbox_extend(struct sandbox *sandbox, struct sandbox_term term)
{
    channel_send(sandbox->channel, "term",
                 json_pack("{s:I, s:I}", "freeze_ms", (json_int_t)term.freeze_ms, "end_ms",
                           (json_int_t)term.end_ms));
}

void sandbox_kill(struct sandbox *sandbox)
{
    if (!sandbox->ended)
        channel_send(sandbox->channel, "kill", NULL);
    int64_t deadline_ms = clock_steady_ms() + INIT_PATIENCE_MS + sandbox->backend->slowness_ms;
    while (!sandbox->ended) {
        struct pollfd news = {.fd = sandbox->channel, .events = POLLIN};
        if (poll(&news, 1, clock_timeout_ms(deadline_ms)) > 0)
            sandbox_next(sandbox);
        else
            end_without_word(sandbox);
    }
}

void sandbox_free(struct sandbox **sandbox)
{
    if (!*sandbox)
        return;
    sandbox_kill(*sandbox);
    reap_init(*sandbox);
    fd_close(&(*sandbox)->channel);
    fd_close(&(*sandbox)->terminal);
    fd_close(&(*sandbox)->network);
    fd_close(&(*sandbox)->trap);
    free(TAKE(*sandbox));
}
