#include "executor/gateway/inquiries.h"

#include <fcntl.h>
#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/system/channel.h"
#include "base/system/unix_socket.h"
#include "client/enclosing_run.h"
#include "executor/manifest/environment.h"

#define SOCKETS "%s/gateways/"

/* Later callers wait for one to end. It leaves room beside all the asks that a token may have. */
#define MAX_CHILDREN 32

/* The tag of the listener among the events. Those below it are places in `children`. */
#define LISTENER MAX_CHILDREN

struct child {
    pid_t pid; /* 0 for a free place */
    int channel;
    bool accepting;

    /* Of a right that it asked for and the token now has. */
    bool granted;
    bool waited;
    int64_t version;
    int64_t granted_ms;
};

struct inquiries {
    struct inquiry_setting setting;
    char *path; /* of the socket, on the host */
    int listener;
    int events; /* an epoll instance */
    struct child children[MAX_CHILDREN];
};

/* A program that has been replaced since it started cannot be shown. The run goes on without. */
static void add_program(struct manifest *manifest)
{
    CLEANUP(string_free) char *program = NULL;
    struct error replaced;
    if (file_real_path("/proc/self/exe", &program, &replaced) < 0)
        return;
    manifest_add(manifest, MOUNT_READ, MANIFEST_PROGRAMS "/writ", program);
    environment_add_own_programs(manifest);
}

static int watch(const struct inquiries *inquiries, int operation, int fd, uint32_t events,
                 uint64_t tag)
{
    return epoll_ctl(inquiries->events, operation, fd, &(struct epoll_event){events, {.u64 = tag}});
}

static int listen_at(const char *path, struct error *err)
{
    CLEANUP(string_free) char *directory = path_parent(path);
    return directory_make(directory, err) < 0 ? -1 : unix_socket_listen(path, err);
}

void early_socket_open(const char *writ_home, struct early_socket *out)
{
    struct error ignored;
    CLEANUP(string_free)
    char *path = xasprintf(SOCKETS "early-%08x.sock", writ_home, randombytes_random());
    if ((out->listener = listen_at(path, &ignored)) >= 0)
        out->path = TAKE(path);
}

void early_socket_done(struct early_socket *socket)
{
    if (!socket->path)
        return;
    unlink(socket->path);
    fd_close(&socket->listener);
    string_free(&socket->path);
}

char *inquiries_path(const char *writ_home, const char *run)
{
    return xasprintf(SOCKETS "%s.sock", writ_home, run);
}

int inquiries_open(const struct inquiry_setting *setting, const struct early_socket *early,
                   struct manifest *manifest, struct inquiries **out, struct error *err)
{
    struct inquiries *inquiries = *out = xmalloc(sizeof(*inquiries));
    *inquiries = (struct inquiries){
        *setting, inquiries_path(setting->places->bounds->writ_home, setting->lease->run),
        .listener = -1, .events = -1};
    if (early->path && rename(early->path, inquiries->path) == 0)
        inquiries->listener = fcntl(early->listener, F_DUPFD_CLOEXEC, 0);
    else if ((inquiries->listener = listen_at(inquiries->path, err)) < 0)
        return -1;
    if (fcntl(inquiries->listener, F_SETFL, O_NONBLOCK) < 0 ||
        (inquiries->events = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
        watch(inquiries, EPOLL_CTL_ADD, inquiries->listener, EPOLLIN, LISTENER) < 0)
        return error_errno(err, "cannot listen for the command's questions");

    bool isolated = setting->places->isolated;
    manifest_set_variable(manifest, ENCLOSING_RUN_VARIABLE,
                          isolated ? ENCLOSING_RUN_SOCKET : inquiries->path);
    if (isolated) {
        manifest_add(manifest, MOUNT_SHARED, ENCLOSING_RUN_SOCKET, inquiries->path);
        add_program(manifest);
    }
    return 0;
}

int inquiries_fd(const struct inquiries *inquiries)
{
    return inquiries ? inquiries->events : -1;
}

/* NULL while there is none, or a child has yet to take the caller that it was started for. */
static struct child *free_place(struct inquiries *inquiries)
{
    struct child *place = NULL;
    for (size_t i = 0; i < MAX_CHILDREN; i++) {
        if (inquiries->children[i].accepting)
            return NULL;
        if (!inquiries->children[i].pid)
            place = &inquiries->children[i];
    }
    return place;
}

static _Noreturn void work(const struct inquiries *inquiries, int channel, pid_t supervisor)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != supervisor)
        _exit(1);
    lease_leave_connections(inquiries->setting.lease);
    fds_close_except((int[]){inquiries->listener, channel}, 2);
    prctl(PR_SET_NAME, "inquiry");
    inquiry_serve(&inquiries->setting, inquiries->listener, channel);
    _exit(0);
}

/* The child accepts, since closing a connection from the command can be made to wait. */
static bool start_child(struct inquiries *inquiries, struct child *place)
{
    CLEANUP(fd_close) int channel = -1;
    CLEANUP(fd_close) int far_end = -1;
    struct error ignored;
    uint64_t tag = (uint64_t)(place - inquiries->children);
    if (unix_socket_pair(&channel, &far_end, &ignored) < 0 ||
        watch(inquiries, EPOLL_CTL_ADD, channel, EPOLLIN, tag) < 0)
        return false;
    pid_t supervisor = getpid();
    pid_t pid = fork();
    if (pid == 0)
        work(inquiries, far_end, supervisor);
    if (pid > 0)
        *place = (struct child){pid, TAKE_FD(channel), .accepting = true};
    return pid > 0;
}

/* Without a process to answer, the caller is better turned away than left waiting. */
static void turn_away(const struct inquiries *inquiries)
{
    channel_hurry(true);
    int caller = accept4(inquiries->listener, NULL, NULL, SOCK_CLOEXEC);
    fd_close(&caller);
    channel_hurry(false);
}

static void end_child(const struct inquiries *inquiries, struct child *child)
{
    watch(inquiries, EPOLL_CTL_DEL, child->channel, 0, 0);
    fd_close(&child->channel);
    kill(child->pid, SIGKILL);
    waitpid(child->pid, NULL, 0);
    *child = (struct child){0};
}

static void on_answer(void *context, const struct ask_answer *answer)
{
    struct child *child = &((struct inquiries *)context)->children[answer->tag];
    if (answer->verdict != ASK_ALLOWED) {
        channel_send_error(child->channel, &answer->why);
        return;
    }
    child->granted = true;
    child->waited = answer->waited;
    child->version = answer->version;
    child->granted_ms = clock_steady_ms();
}

static int start_ask(struct asks *asks, const json_t *body, struct ask_recipient recipient,
                     struct error *err)
{
    CLEANUP(string_free) char *right = NULL;
    CLEANUP(string_free) char *justification = NULL;
    int64_t timeout_ms = 0;
    if (json_get_text(body, "right", REQUIRED, &right, err) < 0 ||
        json_get_text(body, "justification", OPTIONAL, &justification, err) < 0 ||
        json_get_integer(body, "timeout_ms", REQUIRED, 0, INT64_MAX / 2, &timeout_ms, err) < 0)
        return -1;
    struct ask_question question = {
        .right = right, .justification = justification, .timeout_ms = timeout_ms};
    return asks_start(asks, &question, recipient, err);
}

static void note_commit(const json_t *body, struct denials *denials)
{
    CLEANUP(denials_done) struct denials causes = {0};
    denials_unpack(json_object_get(body, "denials"), &causes);
    denials_note_commit(denials, &causes);
}

static void hear(struct inquiries *inquiries, uint64_t tag, struct asks *asks,
                 struct denials *denials)
{
    struct child *child = &inquiries->children[tag];
    CLEANUP(message_done) struct message message = {0};
    struct error err;
    if (channel_receive(child->channel, &message, &err) < 0) {
        asks_cancel(asks, inquiries, tag);
        end_child(inquiries, child);
    } else if (message_is(&message, "accepted")) {
        child->accepting = false;
    } else if (message_is(&message, "commit")) {
        note_commit(message.body, denials);
        channel_send(child->channel, "noted", NULL);
    } else if (start_ask(asks, message.body, (struct ask_recipient){on_answer, inquiries, tag},
                         &err) < 0) {
        channel_send_error(child->channel, &err);
    }
}

void inquiries_serve(struct inquiries *inquiries, struct asks *asks, struct denials *denials)
{
    struct epoll_event event;
    if (epoll_wait(inquiries->events, &event, 1, 0) != 1)
        return;
    if (event.data.u64 != LISTENER)
        hear(inquiries, event.data.u64, asks, denials);
    else if (!start_child(inquiries, free_place(inquiries)))
        turn_away(inquiries);
    watch(inquiries, EPOLL_CTL_MOD, inquiries->listener, free_place(inquiries) ? EPOLLIN : 0,
          LISTENER);
}

void inquiries_follow(struct inquiries *inquiries)
{
    for (size_t i = 0; inquiries && i < MAX_CHILDREN; i++) {
        const struct lease *lease = inquiries->setting.lease;
        struct child *child = &inquiries->children[i];
        if (!child->granted || !lease_has_reached(lease, child->version, child->granted_ms))
            continue;
        child->granted = false;
        channel_send(child->channel, "granted", json_pack("{s:b}", "waited", child->waited));
    }
}

void inquiries_close(struct inquiries **inquiries)
{
    if (!*inquiries)
        return;
    for (size_t i = 0; i < MAX_CHILDREN; i++)
        if ((*inquiries)->children[i].pid)
            end_child(*inquiries, &(*inquiries)->children[i]);
    fd_close(&(*inquiries)->events);
    unlink((*inquiries)->path); /* first, or the run would look dead */
    channel_hurry(true);
    fd_close(&(*inquiries)->listener);
    channel_hurry(false);
    free((*inquiries)->path);
    free(TAKE(*inquiries));
}
