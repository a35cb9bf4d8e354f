#include "executor/protocol/order.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "base/system/channel.h"
#include "base/system/linux.h"
#include "base/text.h"

#define FAILURE_LOG_MAX_BYTES (1 << 20)

static int make_absolute(const char *path, const char *directory, char **out, struct error *err)
{
    CLEANUP(string_free) char *home = NULL;
    if (home_of_user(&home, err) < 0)
        return -1;
    CLEANUP(string_free)
    char *joined = path[0] == '/'                 ? xstrdup(path)
                   : text_starts_with(path, "~/") ? path_join(home, path + 2)
                                                  : path_join(directory ? directory : "/", path);

    /* The home is known by its real path, however $HOME spells it. */
    const char *spelled = getenv("HOME");
    const char *in_home = spelled && spelled[0] == '/' ? path_below(spelled, joined) : NULL;
    CLEANUP(string_free) char *real = in_home ? path_join(home, in_home) : xstrdup(joined);
    *out = path_normalize(real);
    return 0;
}

static json_t *describe(const struct run_options *options, const char *directory,
                        const struct strings *environment)
{
    json_t *body = json_object();
    json_put(body, "token", json_bytes(options->token));
    json_put(body, "command", json_from_strings(&options->command));
    json_put(body, "shell", json_bytes(options->shell));
    json_put(body, "worktree", json_bytes(options->worktree));
    json_put(body, "backend", json_bytes(options->backend));
    json_put(body, "team", json_bytes(options->team));
    json_put(body, "join", json_bytes(options->join));
    json_put(body, "home_seeds", json_from_strings(&options->home_seeds));
    json_put(body, "session", json_bytes(options->session));
    json_put(body, "session_per_worktree", json_boolean(options->session_per_worktree));
    json_put(body, "tty", json_boolean(options->tty));
    json_put(body, "cd", json_integer(options->cd));
    json_put(body, "timeout_ms", json_integer(options->timeout_ms));
    json_put(body, "detach", json_boolean(options->detach));
    json_put(body, "force", json_boolean(options->force));
    json_put(body, "trace", json_boolean(options->trace));
    json_put(body, "standing", json_boolean(options->standing));
    json_put(body, "no_setup", json_boolean(options->no_setup));
    json_put(body, "is_writs", json_boolean(options->is_writs));
    json_put(body, "moves_home", json_boolean(options->moves_home));
    json_put(body, "no_ask", json_boolean(options->ask.never_wait));
    json_put(body, "ask_timeout_ms", json_integer(options->ask.timeout_ms));
    json_put(body, "directory", json_bytes(directory));
    json_put(body, "environment", json_from_strings(environment));
    return body;
}

/* Through no link, since the file may lie where an earlier command could write. */
static int put_failure_log(json_t *body, const char *path, struct error *err)
{
    CLEANUP(fd_close) int file = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    off_t size = file < 0 ? -1 : lseek(file, 0, SEEK_END);
    CLEANUP(string_free) char *text = xcalloc(FAILURE_LOG_MAX_BYTES + 1, 1);
    ssize_t len =
        size < 0 ? -1
                 : pread(file, text, FAILURE_LOG_MAX_BYTES, MAX(0, size - FAILURE_LOG_MAX_BYTES));
    if (len < 0)
        return error_errno(err, "cannot read --failure-log %s", path);
    for (ssize_t i = 0; i < len; i++)
        if (!text[i])
            text[i] = ' ';
    json_put(body, "failure_log", json_bytes(text));
    return 0;
}

static int send_order(int channel, json_t *body, const int stdio[3], int owner, struct error *err)
{
    const int fds[] = {stdio[0], stdio[1], stdio[2], owner};
    if (!channel_send_fds(channel, "order", body, fds, COUNT(fds) - (owner < 0)))
        return error_errno(err, "cannot hand the command to its supervisor%s",
                           errno == EINVAL ? " from a runtime such as gVisor" : "");
    return 0;
}

int order_send(int channel, const struct run_options *options, struct error *err)
{
    CLEANUP(string_free) char *directory = options->is_writs ? NULL : getcwd(NULL, 0);
    CLEANUP(strings_done) struct strings seeds = {0};
    for (size_t i = 0; i < options->home_seeds.count; i++) {
        char *seed = NULL;
        if (make_absolute(options->home_seeds.items[i], directory, &seed, err) < 0)
            return -1;
        strings_adopt(&seeds, seed);
    }
    struct strings environment = {environ, 0};
    while (environ[environment.count])
        environment.count++;

    CLEANUP(fd_close) int owner = options->owner ? pid_open(options->owner) : -1;
    if (options->owner && owner < 0)
        return error_errno(err, "cannot watch the session's caller, process %d", options->owner);

    struct run_options settled = *options;
    settled.home_seeds = seeds;
    CLEANUP(json_free) json_t *body = describe(&settled, directory, &environment);
    if (options->failure_log && put_failure_log(body, options->failure_log, err) < 0)
        return -1;
    return send_order(channel, TAKE(body), (int[]){STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO},
                      owner, err);
}

int order_send_for_session(int channel, const struct order *command, const char *opened_by,
                           struct error *err)
{
    struct run_options options = {
        .token = command->token,
        .worktree = command->worktree,
        .backend = command->backend,
        .team = command->team,
        .join = command->join,
        .session = command->session,
        .home_seeds = command->home_seeds,
        .force = command->force,
        .trace = command->trace,
        .no_setup = command->no_setup,
        .ask = command->ask,
    };
    json_t *body = describe(&options, command->directory, &command->environment);
    json_put(body, "opened_by", json_bytes(opened_by));
    return send_order(channel, body, command->stdio, command->owner, err);
}

const char *order_shell_line(const struct order *order)
{
    char *const *words = order->command.items;
    if (order->command.count != 3 || strcmp(words[1], "-c") != 0)
        return order->shell;
    for (const char *const *shell = LIST("bash", "sh", "dash", "zsh"); *shell; shell++)
        if (strcmp(path_name(words[0]), *shell) == 0)
            return words[2];
    return NULL;
}

bool order_enters_session(const struct order *order)
{
    return order->session && !order->opened_by;
}

static void normalize(char **path)
{
    CLEANUP(string_free) char *raw = xasprintf("/%s", *path);
    free(*path);
    *path = path_normalize(raw);
}

int order_read(struct message *message, struct order *out, struct error *err)
{
    for (size_t i = 0; i < COUNT(out->stdio); i++)
        if ((out->stdio[i] = message_take_fd(message, i)) < 0)
            return error_set(err, ERR_USAGE, "the command has no descriptor %zu", i);
    out->owner = message_take_fd(message, COUNT(out->stdio));
    if (out->owner >= 0 && pid_signal(out->owner, 0) < 0 && errno == EBADF)
        return error_set(err, ERR_USAGE, "a session's owner must be a process");

    const json_t *body = message->body;
    int64_t cd = CD_CALLERS;
    if (json_get_text(body, "token", REQUIRED, &out->token, err) < 0 ||
        json_get_strings(body, "command", OPTIONAL, &out->command, err) < 0 ||
        json_get_text(body, "shell", OPTIONAL, &out->shell, err) < 0 ||
        json_get_text(body, "worktree", OPTIONAL, &out->worktree, err) < 0 ||
        json_get_text(body, "backend", OPTIONAL, &out->backend, err) < 0 ||
        json_get_text(body, "team", OPTIONAL, &out->team, err) < 0 ||
        json_get_text(body, "join", OPTIONAL, &out->join, err) < 0 ||
        json_get_text(body, "session", OPTIONAL, &out->session, err) < 0 ||
        json_get_text(body, "opened_by", OPTIONAL, &out->opened_by, err) < 0 ||
        json_get_integer(body, "cd", OPTIONAL, CD_CALLERS, CD_KEEP, &cd, err) < 0 ||
        json_get_strings(body, "home_seeds", OPTIONAL, &out->home_seeds, err) < 0 ||
        json_get_integer(body, "timeout_ms", OPTIONAL, 0, INT64_MAX / 2, &out->timeout_ms, err) <
            0 ||
        json_get_bool(body, "detach", OPTIONAL, &out->detach, err) < 0 ||
        json_get_bool(body, "session_per_worktree", OPTIONAL, &out->session_per_worktree, err) <
            0 ||
        json_get_bool(body, "tty", OPTIONAL, &out->tty, err) < 0 ||
        json_get_bool(body, "force", OPTIONAL, &out->force, err) < 0 ||
        json_get_bool(body, "trace", OPTIONAL, &out->trace, err) < 0 ||
        json_get_bool(body, "standing", OPTIONAL, &out->standing, err) < 0 ||
        json_get_text(body, "failure_log", OPTIONAL, &out->failure_log, err) < 0 ||
        json_get_bool(body, "no_setup", OPTIONAL, &out->no_setup, err) < 0 ||
        json_get_bool(body, "is_writs", OPTIONAL, &out->is_writs, err) < 0 ||
        json_get_bool(body, "moves_home", OPTIONAL, &out->moves_home, err) < 0 ||
        json_get_bool(body, "no_ask", OPTIONAL, &out->ask.never_wait, err) < 0 ||
        json_get_integer(body, "ask_timeout_ms", OPTIONAL, 0, INT64_MAX / 2, &out->ask.timeout_ms,
                         err) < 0 ||
        json_get_text(body, "directory", OPTIONAL, &out->directory, err) < 0 ||
        json_get_strings(body, "environment", OPTIONAL, &out->environment, err) < 0)
        return -1;
    if ((out->command.count > 0) + (out->shell != NULL) + (out->opened_by != NULL) != 1 ||
        (out->opened_by && !out->session))
        return error_set(err, ERR_USAGE, "give either a command or a shell line");
    if (out->session && (out->standing || out->failure_log))
        return error_set(err, ERR_USAGE, "--standing and --failure-log do not go with --session");
    out->cd = (enum session_cd)cd;

    if (out->directory)
        normalize(&out->directory);
    for (size_t i = 0; i < out->home_seeds.count; i++)
        normalize(&out->home_seeds.items[i]);
    return 0;
}

void order_close_streams(struct order *order)
{
    for (size_t i = 0; i < COUNT(order->stdio); i++)
        fd_close(&order->stdio[i]);
}

void order_done(struct order *order)
{
    secret_free(&order->token);
    strings_done(&order->command);
    string_free(&order->shell);
    string_free(&order->worktree);
    string_free(&order->backend);
    string_free(&order->team);
    string_free(&order->join);
    string_free(&order->session);
    string_free(&order->kept_directory);
    string_free(&order->opened_by);
    strings_done(&order->home_seeds);
    string_free(&order->failure_log);
    string_free(&order->directory);
    strings_done(&order->environment);
    order_close_streams(order);
    fd_close(&order->owner);
}
