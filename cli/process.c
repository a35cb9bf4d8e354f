#include "cli/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

static void make_environment(const char *variable, struct strings *out)
{
    size_t name_len = strcspn(variable, "=") + 1;
    for (char **entry = environ; *entry; entry++)
        if (!text_starts_with(*entry, "WRIT_TOKEN=") && strncmp(*entry, variable, name_len) != 0)
            strings_add(out, *entry);
    strings_add(out, variable);
}

static bool plan_files(const struct process_options *options, posix_spawn_file_actions_t *actions)
{
    int output = options->output_fd ? options->output_fd : options->log_fd;
    return posix_spawn_file_actions_init(actions) == 0 &&
           (options->input_fd
                ? posix_spawn_file_actions_adddup2(actions, options->input_fd, STDIN_FILENO)
                : posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY,
                                                   0)) == 0 &&
           posix_spawn_file_actions_adddup2(actions, output, STDOUT_FILENO) == 0 &&
           posix_spawn_file_actions_adddup2(actions, options->log_fd, STDERR_FILENO) == 0 &&
           posix_spawn_file_actions_addclosefrom_np(actions, STDERR_FILENO + 1) == 0 &&
           (!options->directory ||
            posix_spawn_file_actions_addchdir_np(actions, options->directory) == 0);
}

static bool plan_signals(posix_spawnattr_t *attributes)
{
    short flags = POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK;
    sigset_t all;
    sigset_t none;
    sigfillset(&all);
    sigemptyset(&none);
    return posix_spawnattr_init(attributes) == 0 &&
           posix_spawnattr_setsigdefault(attributes, &all) == 0 &&
           posix_spawnattr_setsigmask(attributes, &none) == 0 &&
           posix_spawnattr_setflags(attributes, flags) == 0;
}

int process_start(const struct process_options *options, pid_t *out, struct error *err)
{
    CLEANUP(strings_done) struct strings environment = {0};
    CLEANUP(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions = {0};
    CLEANUP(posix_spawnattr_destroy) posix_spawnattr_t attributes = {0};
    make_environment(options->variable, &environment);
    if (!plan_files(options, &actions) || !plan_signals(&attributes))
        return error_set(err, ERR_SYSTEM, "cannot prepare to start %s", options->program);
    errno = posix_spawnp(out, options->program, &actions, &attributes, options->words,
                         environment.items);
    return errno ? error_errno(err, "cannot start %s", options->program) : 0;
}
