#include "tests/unit/git_program.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/unit/support.h"

struct strings git_lines(const char *arguments)
{
    CLEANUP(strings_done) struct strings argv = list_of(arguments);
    char *environment[] = {"GIT_CONFIG_NOSYSTEM=1", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 0, "paths", O_RDONLY | O_CREAT, 0600);
    posix_spawn_file_actions_addopen(&actions, 1, "output", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    pid_t pid = 0;
    int status = 0;
    assert_int_equal(posix_spawnp(&pid, "git", &actions, NULL, argv.items, environment), 0);
    posix_spawn_file_actions_destroy(&actions);
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) <= 1);

    struct error err;
    CLEANUP(buf_done) struct buf output = {0};
    SUCCEEDS(file_read("output", 1 << 20, &output, &err));
    struct strings lines = {0};
    struct span rest = buf_span(&output);
    for (struct span line; span_next(&rest, '\n', &line);)
        strings_add_span(&lines, line);
    strings_sort_unique(&lines);
    return lines;
}

void git_do(const char *arguments)
{
    struct strings lines = git_lines(arguments);
    strings_done(&lines);
}
