#include "executor/lease/asks.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/system/channel.h"
#include "base/system/unix_socket.h"

/* For withdrawing at the end of a run. The server closes whatever is left when the run finishes. */
#define WITHDRAWAL_MS 200

/* Its child says "waiting" {approval} at most once, and then "settled". */
struct open_ask {
    pid_t child; /* 0 for a free place */
    int channel;
    struct ask_recipient recipient; /* `answered` is NULL once it is cancelled */
    json_t *shown;                  /* the approval, while the user has it before them */
};

struct asks {
    struct lease *lease;
    const struct ask_terms *terms;
    const struct caller *caller;
    int events; /* an epoll instance, or -1 */
    struct open_ask open[ASKS_MAX_OPEN];
    json_t *held; /* the lease's, as the user last saw it */
};

struct asks *asks_new(struct lease *lease, const struct ask_terms *terms,
                      const struct caller *caller)
{
    struct asks *asks = xmalloc(sizeof(*asks));
    *asks = (struct asks){lease, terms, caller, .events = -1};
    return asks;
}

static void tell_waiting(void *channel, json_t *approval)
{
    channel_send(*(int *)channel, "waiting", json_pack("{s:O}", "approval", approval));
}

static _Noreturn void work(const struct asks *asks, const struct ask_question *question,
                           int channel, pid_t supervisor)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != supervisor)
        _exit(1);
    lease_leave_connections(asks->lease);
    fds_close_except(&channel, 1);
    prctl(PR_SET_NAME, "ask");

    struct ask_waiter waiter = {tell_waiting, &channel, {{channel, POLLIN, 0}, {-1, 0, 0}}};
    json_t *approval = NULL;
    struct error why = {0};
    bool allowed = lease_ask(asks->lease, asks->terms, question, &waiter, &approval, &why) == 0 &&
                   (!question->right || lease_refresh(asks->lease, &why) == 0);
    channel_send(channel, "settled",
                 json_pack("{s:b, s:s, s:o, s:b, s:I, s:o?}", "allowed", allowed, "code",
                           error_code_name(why.code), "message", json_bytes(why.message),
                           "grantable", why.grantable, "version", (json_int_t)asks->lease->version,
                           "approval", approval));
    _exit(0);
}

int asks_start(struct asks *asks, const struct ask_question *question,
               struct ask_recipient recipient, struct error *err)
{
    struct open_ask *ask = asks->open;
    while (ask < asks->open + ASKS_MAX_OPEN && ask->child)
        ask++;
    if (ask == asks->open + ASKS_MAX_OPEN)
        return error_set(err, ERR_OVER_BUDGET, "refused: a run may have %d asks open at once",
                         ASKS_MAX_OPEN);
    if (asks->events < 0 && (asks->events = epoll_create1(EPOLL_CLOEXEC)) < 0)
        return error_errno(err, "cannot ask");

    CLEANUP(fd_close) int channel = -1;
    CLEANUP(fd_close) int far_end = -1;
    if (unix_socket_pair(&channel, &far_end, err) < 0)
        return -1;
    if (epoll_ctl(asks->events, EPOLL_CTL_ADD, channel, &(struct epoll_event){EPOLLIN, {ask}}) < 0)
        return error_errno(err, "cannot ask");
    pid_t supervisor = getpid();
    pid_t child = fork();
    if (child < 0)
        return error_errno(err, "cannot start a process");
    if (child == 0)
        work(asks, question, far_end, supervisor);
    *ask = (struct open_ask){child, TAKE_FD(channel), recipient, NULL};
    return 0;
}

static void cancel(struct open_ask *ask)
{
    ask->recipient.answered = NULL;
    shutdown(ask->channel, SHUT_WR);
}

void asks_cancel(struct asks *asks, const void *context, uint64_t tag)
{
    for (struct open_ask *ask = asks->open; ask < asks->open + ASKS_MAX_OPEN; ask++)
        if (ask->child && ask->recipient.context == context && ask->recipient.tag == tag)
            cancel(ask);
}

int asks_fd(const struct asks *asks)
{
    return asks->events;
}

/* `approval` is the newest that is known, or NULL. */
static void close_ask(struct asks *asks, struct open_ask *ask, json_t *approval)
{
    if (ask->shown)
        caller_end_ask(asks->caller, json_is_object(approval) ? approval : ask->shown);
    json_free(&ask->shown);
    /* Closing is not enough while another child of the supervisor has a copy. */
    epoll_ctl(asks->events, EPOLL_CTL_DEL, ask->channel, NULL);
    fd_close(&ask->channel);
    kill(ask->child, SIGKILL);
    waitpid(ask->child, NULL, 0);
    ask->child = 0;
}

static void read_answer(const json_t *body, struct ask_answer *out)
{
    CLEANUP(string_free) char *message = json_to_bytes(json_object_get(body, "message"));
    error_format(&out->why, error_code_named(json_peek_text(body, "code")), "%s",
                 message ? message : "");
    out->why.grantable = json_is_true(json_object_get(body, "grantable"));
    out->version = json_integer_value(json_object_get(body, "version"));
    if (json_is_true(json_object_get(body, "allowed")))
        out->verdict = ASK_ALLOWED;
    else if (out->why.code == ERR_NEEDS_APPROVAL)
        out->verdict = ASK_UNANSWERED;
}

static void hear(struct asks *asks, struct open_ask *ask)
{
    CLEANUP(message_done) struct message message = {0};
    struct ask_recipient recipient = ask->recipient;
    struct ask_answer answer = {.tag = recipient.tag, .waited = ask->shown != NULL};
    bool heard = channel_receive(ask->channel, &message, &answer.why) == 0;
    json_t *approval = json_object_get(message.body, "approval");
    if (message_is(&message, "waiting")) {
        ask->shown = json_incref(approval);
        caller_show_ask(asks->caller, approval);
        return;
    }
    if (heard)
        read_answer(message.body, &answer);
    close_ask(asks, ask, approval);
    if (recipient.answered)
        recipient.answered(recipient.context, &answer);
}

static bool serve_one(struct asks *asks, int timeout_ms)
{
    struct epoll_event event;
    if (epoll_wait(asks->events, &event, 1, timeout_ms) != 1)
        return false;
    hear(asks, event.data.ptr);
    return true;
}

void asks_serve(struct asks *asks)
{
    serve_one(asks, 0);
}

static bool is_among(const json_t *approval, const json_t *others)
{
    for (size_t i = 0; i < json_array_size(others); i++)
        if (json_equal(json_object_get(approval, "id"),
                       json_object_get(json_array_get(others, i), "id")))
            return true;
    return false;
}

static void show_held(struct asks *asks, json_t *held)
{
    for (size_t i = 0; i < json_array_size(asks->held); i++)
        if (!is_among(json_array_get(asks->held, i), held))
            caller_end_ask(asks->caller, json_array_get(asks->held, i));
    for (size_t i = 0; i < json_array_size(held); i++)
        if (!is_among(json_array_get(held, i), asks->held))
            caller_show_ask(asks->caller, json_array_get(held, i));
    json_decref(asks->held);
    asks->held = json_incref(held);
}

void asks_show_held(struct asks *asks)
{
    if (asks->held != asks->lease->held)
        show_held(asks, asks->lease->held);
}

void asks_free(struct asks **asks)
{
    if (!*asks)
        return;
    struct open_ask *const end = (*asks)->open + ASKS_MAX_OPEN;
    for (struct open_ask *ask = (*asks)->open; ask < end; ask++)
        if (ask->child)
            cancel(ask);
    int64_t deadline_ms = clock_steady_ms() + WITHDRAWAL_MS;
    for (struct open_ask *ask = (*asks)->open; ask < end; ask++) {
        while (ask->child && serve_one(*asks, clock_timeout_ms(deadline_ms)))
            continue;
        if (ask->child)
            close_ask(*asks, ask, NULL);
    }
    show_held(*asks, NULL);
    fd_close(&(*asks)->events);
    free(TAKE(*asks));
}
