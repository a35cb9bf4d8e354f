#include "executor/session/server.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "base/system/channel.h"
#include "base/system/linux.h"
#include "base/system/unix_socket.h"
#include "base/text.h"
#include "executor/backends/cgroup.h"
#include "executor/guard/links.h"
#include "executor/protocol/join.h"
#include "executor/session/needs.h"
#include "executor/session/place.h"
#include "executor/session/variables.h"

#define IDLE_MS ((int64_t)30 * 60 * 1000)
#define MAX_COMMANDS 256
#define MAX_UNTOLD 20
#define PATIENCE_US 250000

/* The tags among the events. Those below JOINERS, and from it on, are places in `commands`. */
enum { LISTENER = MAX_COMMANDS, NOTICES, OWNER, OUTER, JOINERS };

enum command_stage {
    COMMAND_NONE,
    COMMAND_CONNECTED,
    COMMAND_QUEUED,   /* until the session has heard of its grant */
    COMMAND_ENTERING, /* until the guard has done `round` */
    COMMAND_LIVE,
    COMMAND_LEAVING,   /* the same */
    COMMAND_LEFT,      /* and publishes */
    COMMAND_LINGERING, /* with the processes that it has left behind */
};

struct member {
    enum command_stage stage;
    int channel;
    int join_listener; /* under its run's id, or -1 */
    struct message request;
    int64_t since_ms;
    int64_t round;
    int64_t first_round;
};

struct session_server {
    struct session_server_setting setting;
    struct sandbox *sandbox;
    struct caller *caller;
    char *place;
    int listener;
    int events;  /* an epoll instance */
    int outer;   /* a pidfd, or -1 */
    int notices; /* the far end of `caller` */
    json_t *untold;

    struct member commands[MAX_COMMANDS];
    size_t count;          /* up to the last place that has been used */
    size_t approved_count; /* that the commands have been told of */
    int64_t memory_kills;  /* the same */
    int64_t idle_ms;
    int64_t idle_since_ms;
    int64_t checked_version; /* the last grant that was found to need no new mount */
    struct ending wish;      /* if it has a message */
};

static bool watch(const struct session_server *server, int fd, uint64_t tag)
{
    return epoll_ctl(server->events, EPOLL_CTL_ADD, fd,
                     &(struct epoll_event){EPOLLIN, {.u64 = tag}}) == 0;
}

int session_server_open(const struct session_server_setting *setting, struct session_server **out,
                        struct error *err)
{
    struct session_server *server = *out = xcalloc(1, sizeof(*server));
    server->setting = *setting;
    server->place = xstrdup(setting->place);
    server->listener = server->events = server->outer = server->notices = -1;
    server->untold = json_array();
    server->idle_ms = IDLE_MS;
    server->checked_version =
        setting->lease->grant == setting->lease->first_grant ? setting->lease->version : -1;

    const char *idle = setting_of("WRIT_SESSION_IDLE");
    if (idle && duration_parse(idle, &server->idle_ms, err) < 0)
        return error_wrap(err, "WRIT_SESSION_IDLE");
    CLEANUP(string_free) char *path = path_join(server->place, SESSION_SOCKET);
    if ((server->listener = unix_socket_listen(path, err)) < 0)
        return -1;
    if (fcntl(server->listener, F_SETFL, O_NONBLOCK) < 0 ||
        (server->events = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
        !watch(server, server->listener, LISTENER) ||
        (setting->owner >= 0 && !watch(server, setting->owner, OWNER)))
        return error_errno(err, "cannot listen for the session's commands");
    if (setting->outer && !watch(server, server->outer = pid_open(setting->outer), OUTER))
        return error_errno(err, "cannot watch the run that the session is started from");
    return 0;
}

static void wish_end(struct session_server *server, enum outcome outcome, const char *reason)
{
    if (!server->wish.message)
        server->wish = ending_new(outcome, reason);
}

void session_server_attach(struct session_server *server, struct sandbox *sandbox,
                           struct caller *caller)
{
    if (!server)
        return;
    struct error err;
    server->sandbox = sandbox;
    server->caller = caller;
    publisher_limit_looks(server->setting.publisher, 0);
    server->idle_since_ms = clock_steady_ms();
    if (unix_socket_pair(&caller->front, &server->notices, &err) < 0 ||
        !watch(server, server->notices, NOTICES))
        wish_end(server, OUTCOME_ABANDONED, "it is out of descriptors");
}

int session_server_fd(const struct session_server *server)
{
    return server ? server->events : -1;
}

static bool hears(const struct member *command)
{
    return command->stage >= COMMAND_ENTERING && command->stage <= COMMAND_LEAVING;
}

static const struct member *find_newest(const struct session_server *server)
{
    const struct member *newest = NULL;
    for (const struct member *one = server->commands; one < server->commands + server->count; one++)
        if ((one->stage == COMMAND_ENTERING || one->stage == COMMAND_LIVE) &&
            (!newest || one->first_round > newest->first_round))
            newest = one;
    return newest;
}

/* What is changed from now on is kept for the newest command, or with none for the session. */
static int64_t start_round(const struct session_server *server, json_t *start)
{
    const struct member *newest = find_newest(server);
    const char *undo_set =
        newest ? json_peek_text(newest->request.body, "run") : server->setting.lease->run;
    return file_guard_start_round(server->setting.guard, undo_set, start);
}

static void begin_leaving(struct session_server *server, struct member *command)
{
    command->stage = COMMAND_LEAVING;
    command->round = start_round(server, NULL);
}

/* Those from `first` to `last`, both included. */
static size_t count_in_stages(const struct session_server *server, enum command_stage first,
                              enum command_stage last)
{
    size_t count = 0;
    for (size_t i = 0; i < server->count; i++)
        count += server->commands[i].stage >= first && server->commands[i].stage <= last;
    return count;
}

static void drop(struct session_server *server, struct member *command)
{
    if (command->stage == COMMAND_ENTERING || command->stage == COMMAND_LIVE)
        begin_leaving(server, command);
    /* With no process, the session must not publish what other tokens commit in the worktree. */
    if (command->stage == COMMAND_LINGERING &&
        count_in_stages(server, COMMAND_LINGERING, COMMAND_LINGERING) == 1)
        publisher_limit_looks(server->setting.publisher, 1);
    epoll_ctl(server->events, EPOLL_CTL_DEL, command->channel, NULL);
    epoll_ctl(server->events, EPOLL_CTL_DEL, command->join_listener, NULL);
    fd_close(&command->channel);
    fd_close(&command->join_listener);
    message_done(&command->request);
    command->stage = COMMAND_NONE;
    server->idle_since_ms = clock_steady_ms();
}

static void accept_command(struct session_server *server)
{
    CLEANUP(fd_close) int channel = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);
    size_t index = 0;
    while (index < server->count && server->commands[index].stage != COMMAND_NONE)
        index++;
    struct timeval patience = {0, PATIENCE_US};
    setsockopt(channel, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
    setsockopt(channel, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    if (index == MAX_COMMANDS) {
        struct error full;
        error_format(&full, ERR_OVER_BUDGET,
                     "refused: a session may have %d commands with processes at once",
                     MAX_COMMANDS);
        channel_send_error(channel, &full);
    } else if (channel >= 0 && watch(server, channel, index)) {
        server->commands[index] =
            (struct member){COMMAND_CONNECTED, TAKE_FD(channel), .join_listener = -1};
        server->count = MAX(server->count, index + 1);
    }
}

static void hear_command(struct session_server *server, struct member *command)
{
    struct error gone;
    CLEANUP(message_done) struct message message = {0};
    bool heard = channel_receive(command->channel, &message, &gone) == 0;
    if (message_is(&message, "enter") && command->stage == COMMAND_CONNECTED &&
        message.passed.count == 1) {
        command->request = message;
        message = (struct message){0};
        command->since_ms = clock_steady_ms();
        command->stage = COMMAND_QUEUED;
    } else if (message_is(&message, "outline") && message.passed.count == 1) {
        file_guard_order_outline(server->setting.guard, message.passed.fds[0]);
    } else if (message_is(&message, "leave") && command->stage == COMMAND_LIVE) {
        begin_leaving(server, command);
    } else if (message_is(&message, "skip")) {
        publisher_skip(server->setting.publisher);
    } else if (message_is(&message, "linger") && command->stage >= COMMAND_LEAVING) {
        publisher_limit_looks(server->setting.publisher, INT64_MAX);
        command->stage = COMMAND_LINGERING;
    } else if (heard && message_is(&message, "abort")) {
        wish_end(server, OUTCOME_ABANDONED,
                 "the process that watched one of its commands was killed or stopped");
    } else {
        drop(server, command);
    }
}

static void offer(const struct member *command, json_t *message)
{
    CLEANUP(string_free) char *type = xstrdup(json_peek_text(message, "type"));
    channel_offer(command->channel, type, json_incref(message));
}

static void pass_notices(struct session_server *server)
{
    while (poll(&(struct pollfd){server->notices, POLLIN, 0}, 1, 0) > 0) {
        struct error ignored;
        CLEANUP(message_done) struct message message = {0};
        if (channel_receive_now(server->notices, &message, &ignored) < 0)
            return;
        bool is_told = false;
        for (size_t i = 0; i < server->count; i++) {
            if (hears(&server->commands[i]))
                offer(&server->commands[i], message.body);
            is_told |= hears(&server->commands[i]);
        }
        if (is_told || !message_is(&message, "notice") ||
            json_array_size(server->untold) == MAX_UNTOLD)
            continue;
        CLEANUP(string_free) char *text = json_to_bytes(json_object_get(message.body, "text"));
        CLEANUP(string_free) char *late = xconcat("before this command: ", text);
        json_put(message.body, "text", json_bytes(late));
        json_array_append(server->untold, message.body);
    }
}

void session_server_serve(struct session_server *server)
{
    struct epoll_event event;
    if (epoll_wait(server->events, &event, 1, 0) != 1)
        return;
    if (event.data.u64 == LISTENER)
        accept_command(server);
    else if (event.data.u64 == NOTICES)
        pass_notices(server);
    else if (event.data.u64 == OWNER)
        wish_end(server, OUTCOME_CLOSED, "the program that started it has ended");
    else if (event.data.u64 == OUTER)
        wish_end(server, OUTCOME_CLOSED, "the run that started it has ended");
    else if (event.data.u64 >= JOINERS)
        join_serve(server->commands[event.data.u64 - JOINERS].join_listener,
                   egress_network_to_share(server->setting.egress, server->sandbox));
    else
        hear_command(server, &server->commands[event.data.u64]);
}

static char *find_lack(struct session_server *server, const json_t *needs)
{
    const struct session_server_setting *setting = &server->setting;
    char *gain = server->checked_version == setting->lease->version
                     ? NULL
                     : setting->find_gain(setting->context, setting->lease);
    server->checked_version = setting->lease->version;
    char *lack = gain ? gain : session_find_lack(setting->needs, needs);
    return lack || count_in_stages(server, COMMAND_ENTERING, COMMAND_LINGERING) > 0
               ? lack
               : session_find_new_dependency(setting->needs, needs);
}

static void begin_entering(struct session_server *server, struct member *command)
{
    struct error err;
    const json_t *request = command->request.body;
    const json_t *needs = json_object_get(request, "needs");
    if (session_require_terms(server->setting.needs, needs, server->setting.name, &err) < 0) {
        channel_send_error(command->channel, &err);
        drop(server, command);
        return;
    }
    CLEANUP(string_free) char *lack = find_lack(server, needs);
    if (lack) {
        wish_end(server, OUTCOME_CLOSED, lack);
        return;
    }
    const struct member *newest = find_newest(server);
    command->first_round =
        MAX(newest ? newest->first_round : 0, file_guard_rounds(server->setting.guard).ordered) + 1;
    command->stage = COMMAND_ENTERING;
    json_t *start = json_object_get(request, "start");
    command->round = start_round(server, start);
    links_learn(server->setting.plan->judge, json_object_get(start, "links"));
    /* What was approved is not this command's to commit, nor the session's on its behalf. */
    strings_done(&server->setting.lease->approved);
    server->approved_count = 0;
    for (size_t i = 0; i < json_array_size(server->untold); i++)
        offer(command, json_array_get(server->untold, i));
    json_array_clear(server->untold);
}

/* A token that has been renewed has a new text. */
static void renew_token(const struct session_server_setting *setting, const char *token,
                        struct strings *changes)
{
    const struct strings *variables = &setting->plan->manifest.environment;
    for (size_t i = 0; i < variables->count && strcmp(token, setting->lease->token) != 0; i++) {
        const char *variable = variables->items[i];
        int kept = (int)strlen(variable) - (int)strlen(setting->lease->token);
        if (text_ends_with(variable, setting->lease->token))
            strings_adopt(changes, xasprintf("%.*s%s", kept, variable, token));
    }
}

static void let_in(struct session_server *server, struct member *command)
{
    const struct session_server_setting *setting = &server->setting;
    const json_t *request = command->request.body;
    struct error err;
    CLEANUP(strings_done) struct strings callers = {0};
    CLEANUP(strings_done) struct strings changes = {0};
    CLEANUP(string_free) char *directory = json_to_bytes(json_object_get(request, "directory"));
    if (json_get_strings(request, "environment", REQUIRED, &callers, &err) < 0) {
        drop(server, command);
        return;
    }
    session_change_variables(setting->plan, setting->places, setting->lease->first_grant,
                             setting->lease->grant, &callers, &changes);
    renew_token(setting, json_peek_text(request, "token"), &changes);

    if (join_listen(json_peek_text(request, "run"), &command->join_listener, &err) < 0 ||
        !watch(server, command->join_listener, JOINERS + (uint64_t)(command - server->commands)))
        fd_close(&command->join_listener);
    sandbox_admit(server->sandbox, command->request.passed.fds[0]);
    fd_close(&command->request.passed.fds[0]);
    json_t *reply = json_copy(setting->facts);
    json_put(reply, "directory", json_bytes(plan_start(setting->plan, setting->places, directory)));
    json_put(reply, "variables", json_from_strings(&changes));
    struct traffic ports = egress_traffic(setting->egress);
    traffic_put(&ports, 0, reply);
    command->stage = COMMAND_LIVE;
    if (!channel_send(command->channel, "entered", reply))
        drop(server, command);
}

static void let_out(struct session_server *server, struct member *command, struct denials *denials)
{
    const struct session_server_setting *setting = &server->setting;
    egress_catch_up(setting->egress, denials);
    int64_t memory_kills = cgroups_count_memory_kills(setting->cgroups);
    if (memory_kills > server->memory_kills)
        caller_notice(server->caller, CGROUP_MEMORY_KILL);
    server->memory_kills = memory_kills;
    pass_notices(server);
    json_t *reply = json_pack("{s:o, s:b}", "denials", denials_pack(denials), "saved",
                              file_guard_rounds(setting->guard).last_saved > command->first_round);
    struct traffic traffic = egress_traffic(setting->egress);
    traffic_put(&traffic, SIZE_MAX, reply);
    command->stage = COMMAND_LEFT;
    if (!channel_send(command->channel, "left", reply))
        return;
    denials_done(denials);
    egress_forget_traffic(setting->egress);
}

static void advance(struct session_server *server, struct member *command, struct denials *denials)
{
    const struct lease *lease = server->setting.lease;
    /* After the server's absence the sandbox is frozen, and its run may have been ended. */
    if (command->stage == COMMAND_QUEUED &&
        clock_steady_ms() < lease->heard_ms + lease->length_ms &&
        lease_has_reached(lease, message_number(&command->request, "version"), command->since_ms))
        begin_entering(server, command);

    struct guard_rounds rounds = file_guard_rounds(server->setting.guard);
    if (rounds.needless) {
        CLEANUP(string_free)
        char *reason = xconcat("git now has ", rounds.needless, ", which was hidden as a secret");
        wish_end(server, OUTCOME_CLOSED, reason);
    }
    if (command->stage == COMMAND_ENTERING && rounds.done >= command->round &&
        !server->wish.message)
        let_in(server, command);
    if (command->stage == COMMAND_LEAVING && rounds.done >= command->round)
        let_out(server, command, denials);
}

static void tell_approvals(struct session_server *server)
{
    const struct strings *approved = &server->setting.lease->approved;
    for (; server->approved_count < approved->count; server->approved_count++)
        for (size_t i = 0; i < server->count; i++)
            if (hears(&server->commands[i]))
                channel_offer(server->commands[i].channel, "approved",
                              json_pack("{s:o}", "path",
                                        json_bytes(approved->items[server->approved_count])));
}

int64_t session_server_tick(struct session_server *server, struct denials *denials)
{
    if (!server)
        return INT64_MAX;
    tell_approvals(server);
    for (size_t i = 0; i < server->count && !server->wish.message; i++)
        advance(server, &server->commands[i], denials);
    while (server->count > 0 && server->commands[server->count - 1].stage == COMMAND_NONE)
        server->count--;
    if (server->count > 0)
        return INT64_MAX;

    /* A session with no process has nothing to freeze, and need not wait for its server. */
    const struct lease *lease = server->setting.lease;
    int64_t lapse_ms =
        MAX(lease->heard_ms + lease->length_ms, server->idle_since_ms) + 10 * lease->length_ms;
    int64_t end_ms = server->idle_since_ms + server->idle_ms;
    if (clock_steady_ms() >= MIN(end_ms, lapse_ms))
        wish_end(server, OUTCOME_CLOSED,
                 end_ms < lapse_ms ? "it was idle" : "it was idle, and the server did not answer");
    return MIN(end_ms, lapse_ms);
}

bool session_server_is_busy(const struct session_server *server)
{
    return server && count_in_stages(server, COMMAND_ENTERING, COMMAND_LEFT) > 0;
}

const struct ending *session_server_wish(const struct session_server *server)
{
    return server && server->wish.message ? &server->wish : NULL;
}

void session_server_close(struct session_server *server, const struct ending *ending)
{
    if (!server)
        return;
    const char *message = ending->message ? ending->message : "its first process was killed";
    const char *reason =
        message + (text_starts_with(message, ENDING_STOPPED) ? strlen(ENDING_STOPPED) : 0);
    session_note_end(server->place, reason);
    pass_notices(server);
    caller_leave(server->caller);
    for (size_t i = 0; i < server->count; i++)
        if (server->commands[i].stage != COMMAND_NONE)
            channel_offer(server->commands[i].channel, "over",
                          json_pack("{s:i, s:o}", "outcome", (int)ending->outcome, "message",
                                    json_bytes(reason)));
}

void session_server_free(struct session_server **server)
{
    struct session_server *freed = TAKE(*server);
    if (!freed)
        return;
    /* Children of ours may have copies, so closing alone would tell nobody. */
    shutdown(freed->listener, SHUT_RDWR);
    for (int channel; (channel = accept4(freed->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;)
        fd_close(&channel);
    fd_close(&freed->listener);
    for (struct member *command = freed->commands; command < freed->commands + freed->count;
         command++) {
        if (command->stage == COMMAND_NONE)
            continue;
        shutdown(command->channel, SHUT_RDWR);
        fd_close(&command->channel);
        fd_close(&command->join_listener);
        message_done(&command->request);
    }
    fd_close(&freed->events);
    fd_close(&freed->outer);
    fd_close(&freed->notices);
    json_free(&freed->untold);
    json_free(&freed->setting.needs);
    json_free(&freed->setting.facts);
    ending_done(&freed->wish);
    free(freed->place);
    free(freed);
}
