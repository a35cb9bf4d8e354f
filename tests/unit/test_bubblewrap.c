/* bwrap's options, when the host has changed since the manifest was made. */
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "executor/backends/bubblewrap/arguments.h"
#include "tests/unit/support.h"

TEST(a_source_behind_a_link_stops_the_run_and_a_missing_one_is_left_out)
{
    char scratch[] = "/tmp/writ-test-XXXXXX";
    assert_non_null(mkdtemp(scratch));
    CLEANUP(string_free) char *parent = path_join(scratch, "parent");
    CLEANUP(string_free) char *source = path_join(parent, "bin");
    CLEANUP(manifest_done) struct manifest manifest = {0};
    manifest_add(&manifest, MOUNT_READ, source, NULL);
    CLEANUP(strings_done) struct strings options = {0};
    CLEANUP(strings_done) struct strings files = {0};
    struct error err;

    SUCCEEDS(bubblewrap_arguments(&manifest, &options, &files, &err));
    assert_false(strings_contain(&options, source));
    assert_int_equal(symlink("/usr", parent), 0);
    FAILS(bubblewrap_arguments(&manifest, &options, &files, &err), ERR_SYSTEM, "cannot open");
    assert_false(strings_contain(&options, source));

    assert_int_equal(unlink(parent), 0);
    SUCCEEDS(directory_make(source, &err));
    SUCCEEDS(bubblewrap_arguments(&manifest, &options, &files, &err));
    assert_true(strings_contain(&options, source));
    assert_string_not_equal(files.items[files.count - 1], "");
    SUCCEEDS(tree_remove(scratch, &err));
}

TEST(a_cover_that_is_missing_stops_the_run)
{
    CLEANUP(manifest_done) struct manifest manifest = {0};
    manifest_add(&manifest, MOUNT_READ, "/etc", NULL);
    manifest_add(&manifest, MOUNT_READ, "/etc/passwd", "/etc/no such cover");
    CLEANUP(strings_done) struct strings options = {0};
    CLEANUP(strings_done) struct strings files = {0};
    struct error err;
    FAILS(bubblewrap_arguments(&manifest, &options, &files, &err), ERR_SYSTEM, "cannot open");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_source_behind_a_link_stops_the_run_and_a_missing_one_is_left_out),
        cmocka_unit_test(a_cover_that_is_missing_stops_the_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
