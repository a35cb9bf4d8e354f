/* The parts of base/ that touch files, in a scratch directory. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "base/system/unix_socket.h"
#include "tests/unit/support.h"

static unsigned mode_of(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status.st_mode & 0777;
}

TEST(a_file_is_replaced_whole_and_read_within_a_limit)
{
    struct error err;
    CLEANUP(buf_done) struct buf text = {0};
    FAILS(file_read("a/b/f", 9, &text, &err), ERR_NOT_FOUND, "a/b/f");
    SUCCEEDS(directory_make("a/b", &err));
    SUCCEEDS(file_replace("a/b/f", span_of("the first"), FILE_DURABLE, &err));
    SUCCEEDS(file_replace("a/b/f", span_of("next"), FILE_CACHED, &err));
    FAILS(file_read("a/b/f", 3, &text, &err), ERR_TOO_LARGE, "3 bytes");
    SUCCEEDS(file_read("a/b/f", 4, &text, &err));
    assert_string_equal(buf_text(&text), "next");
    assert_int_equal(mode_of("a/b/f"), 0600);

    CLEANUP(strings_done) struct strings names = {0};
    SUCCEEDS(directory_list("a/b", &names, &err));
    expect_text(strings_join(&names, ","), "f");
}

TEST(reading_takes_no_memory_beyond_the_limit)
{
    struct error err;
    for (size_t limit = 100000; limit < 300000; limit += 10000) {
        CLEANUP(buf_done) struct buf text = {0};
        FAILS(file_read("/dev/zero", limit, &text, &err), ERR_TOO_LARGE, "limit");
        assert_in_range(text.capacity, limit / 2, limit + 1);
    }
}

TEST(removing_a_tree_follows_no_link)
{
    struct error err;
    SUCCEEDS(directory_make("tree/locked/inner", &err));
    SUCCEEDS(directory_make("kept/canary", &err));
    assert_int_equal(symlink("../kept", "tree/link"), 0);
    assert_int_equal(chmod("tree/locked", 0), 0);
    SUCCEEDS(tree_remove("tree", &err));
    assert_int_equal(access("tree", F_OK), -1);
    assert_int_equal(access("kept/canary", F_OK), 0);
}

TEST(the_state_directory_is_found_and_made_private)
{
    struct error err;
    char *path = NULL;
    setenv("HOME", "/nonexistent/me", 1);
    unsetenv("WRIT_HOME");
    setenv("XDG_STATE_HOME", "relative", 1);
    SUCCEEDS(home_of_writ(&path, &err));
    expect_text(path, "/nonexistent/me/.local/state/writ");

    setenv("WRIT_HOME", "state", 1);
    assert_int_equal(mkdir("state", 0755), 0);
    SUCCEEDS(home_of_writ_prepare(&path, &err));
    assert_int_equal(mode_of("state"), 0700);
    CLEANUP(string_free) char *real = realpath("state", NULL);
    expect_text(path, real);
}

TEST(a_socket_may_have_a_long_path)
{
    struct error err;
    CLEANUP(string_free) char *directory = repeated("directory/", 20);
    CLEANUP(string_free) char *path = path_join(directory, "socket");
    SUCCEEDS(directory_make(directory, &err));
    assert_int_equal(unix_socket_connect(path, &err), -1);
    assert_int_equal(errno, ENOENT);
    CLEANUP(fd_close) int listener = unix_socket_listen(path, &err);
    CHECK(listener >= 0, "%s", err.message);
    CLEANUP(fd_close) int client = unix_socket_connect(path, &err);
    CHECK(client >= 0, "%s", err.message);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_is_replaced_whole_and_read_within_a_limit),
        cmocka_unit_test(reading_takes_no_memory_beyond_the_limit),
        cmocka_unit_test(removing_a_tree_follows_no_link),
        cmocka_unit_test(the_state_directory_is_found_and_made_private),
        cmocka_unit_test(a_socket_may_have_a_long_path),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
