#include "executor/protocol/order.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "base/text.h"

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

int order_send(int channel, const struct run_options *options, struct error *err)
{
    CLEANUP(string_free) char *directory = options->is_setup ? NULL : getcwd(NULL, 0);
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

    json_t *body = json_object();
    json_put(body, "token", json_bytes(options->token));
    json_put(body, "command", json_from_strings(&options->command));
    json_put(body, "shell", json_bytes(options->shell));
    json_put(body, "worktree", json_bytes(options->worktree));
    json_put(body, "backend", json_bytes(options->backend));
    json_put(body, "team", json_bytes(options->team));
    json_put(body, "join", json_bytes(options->join));
    json_put(body, "home_seeds", json_from_strings(&seeds));
    json_put(body, "timeout_ms", json_integer(options->timeout_ms));
    json_put(body, "detach", json_boolean(options->detach));
    json_put(body, "force", json_boolean(options->force));
    json_put(body, "trace", json_boolean(options->trace));
    json_put(body, "no_setup", json_boolean(options->no_setup));
    json_put(body, "is_setup", json_boolean(options->is_setup));
    json_put(body, "moves_home", json_boolean(options->moves_home));
    json_put(body, "no_ask", json_boolean(options->ask.never_wait));
    json_put(body, "ask_timeout_ms", json_integer(options->ask.timeout_ms));
    json_put(body, "directory", json_bytes(directory));
    json_put(body, "environment", json_from_strings(&environment));

    const int stdio[] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
    if (!channel_send_fds(channel, "order", body, stdio, COUNT(stdio)))
        return error_errno(err, "cannot hand the command to its supervisor%s",
                           errno == EINVAL ? " from a runtime such as gVisor" : "");
    return 0;
}

static void normalize(char **path)
{
    CLEANUP(string_free) char *raw = xasprintf("/%s", *path);
    free(*path);
    *path = path_normalize(raw);
}

int order_receive(int channel, struct order *out, struct error *err)
{
    CLEANUP(message_done) struct message message = {0};
    if (channel_receive(channel, &message, err) < 0)
        return -1;
    for (size_t i = 0; i < COUNT(out->stdio); i++)
        if ((out->stdio[i] = message_take_fd(&message, i)) < 0)
            return error_set(err, ERR_USAGE, "the command has no descriptor %zu", i);

    const json_t *body = message.body;
    if (json_get_text(body, "token", REQUIRED, &out->token, err) < 0 ||
        json_get_strings(body, "command", OPTIONAL, &out->command, err) < 0 ||
        json_get_text(body, "shell", OPTIONAL, &out->shell, err) < 0 ||
        json_get_text(body, "worktree", OPTIONAL, &out->worktree, err) < 0 ||
        json_get_text(body, "backend", OPTIONAL, &out->backend, err) < 0 ||
        json_get_text(body, "team", OPTIONAL, &out->team, err) < 0 ||
        json_get_text(body, "join", OPTIONAL, &out->join, err) < 0 ||
        json_get_strings(body, "home_seeds", OPTIONAL, &out->home_seeds, err) < 0 ||
        json_get_integer(body, "timeout_ms", OPTIONAL, 0, INT64_MAX / 2, &out->timeout_ms, err) <
            0 ||
        json_get_bool(body, "detach", OPTIONAL, &out->detach, err) < 0 ||
        json_get_bool(body, "force", OPTIONAL, &out->force, err) < 0 ||
        json_get_bool(body, "trace", OPTIONAL, &out->trace, err) < 0 ||
        json_get_bool(body, "no_setup", OPTIONAL, &out->no_setup, err) < 0 ||
        json_get_bool(body, "is_setup", OPTIONAL, &out->is_setup, err) < 0 ||
        json_get_bool(body, "moves_home", OPTIONAL, &out->moves_home, err) < 0 ||
        json_get_bool(body, "no_ask", OPTIONAL, &out->ask.never_wait, err) < 0 ||
        json_get_integer(body, "ask_timeout_ms", OPTIONAL, 0, INT64_MAX / 2, &out->ask.timeout_ms,
                         err) < 0 ||
        json_get_text(body, "directory", OPTIONAL, &out->directory, err) < 0 ||
        json_get_strings(body, "environment", OPTIONAL, &out->environment, err) < 0)
        return -1;
    if ((out->command.count > 0) == (out->shell != NULL))
        return error_set(err, ERR_USAGE, "give either a command or a shell line");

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
    strings_done(&order->home_seeds);
    string_free(&order->directory);
    strings_done(&order->environment);
    order_close_streams(order);
}
