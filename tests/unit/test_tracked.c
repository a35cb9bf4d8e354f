/* Our readers of the index and of blobs, on what the real git writes. */
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "git/repo/blob.h"
#include "git/repo/tracked.h"
#include "tests/unit/git_program.h"
#include "tests/unit/support.h"

static const char *const names[] = {"empty", "src.c", "src/a", "src/deep/b", "src0", "with space"};

static void put(const char *path, const char *text)
{
    struct error err;
    SUCCEEDS(file_replace(path, span_of(text), FILE_CACHED, &err));
    /* Git doubts a file that is as new as the index. */
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){{1, 0}, {1, 0}}, 0), 0);
}

static void make_repository(const char *format)
{
    struct error err;
    SUCCEEDS(tree_remove(".git", &err));
    SUCCEEDS(directory_make("src/deep", &err));
    for (size_t i = 0; i < COUNT(names); i++)
        put(names[i], i == 0 ? "" : names[i]);
    put("text", "one\ntwo\n");
    unlink("link");
    assert_int_equal(symlink("text", "link"), 0);
    CLEANUP(string_free) char *init = xconcat("git,init,-q,--template=,--object-format=", format);
    git_do(init);
    git_do("git,add,.");
}

static bool holds_its_blob(const struct tracked *tracked, const char *name)
{
    CLEANUP(string_free) char *root = realpath(".", NULL);
    CLEANUP(string_free) char *path = path_join(root, name);
    const struct tracked_file *file = tracked_find(tracked, name);
    CHECK(file, "%s is not listed", name);
    return blob_is_at(path, tracked_id(tracked, file));
}

static bool looks_same(const struct tracked *tracked, const char *name)
{
    struct statx status;
    assert_int_equal(statx(AT_FDCWD, name, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &status), 0);
    return tracked_looks_same(tracked_find(tracked, name), &status);
}

TEST(every_form_of_index_is_read)
{
    static const char *const formats[] = {"sha1", "sha256"};
    static const char *const forms[] = {
        "git,update-index,--index-version,2", "git,update-index,--skip-worktree,src/a",
        "git,update-index,--index-version,4", "git,update-index,--split-index"};
    for (size_t format = 0; format < COUNT(formats); format++) {
        make_repository(formats[format]);
        for (size_t form = 0; form < COUNT(forms); form++) {
            git_do(forms[form]);
            CLEANUP(tracked_done) struct tracked tracked = {0};
            tracked_load(".git", formats[format], &tracked);
            for (size_t i = 0; i < COUNT(names); i++)
                CHECK(holds_its_blob(&tracked, names[i]) && looks_same(&tracked, names[i]),
                      "%s after %s", names[i], forms[form]);
            assert_true(holds_its_blob(&tracked, "link"));
            assert_null(tracked_find(&tracked, "src"));
            assert_null(tracked_find(&tracked, "zzz"));
            assert_true(tracked_has_below(&tracked, "src"));
            assert_true(tracked_has_below(&tracked, "src/deep"));
            assert_false(tracked_has_below(&tracked, "sr") || tracked_has_below(&tracked, "src0"));
        }
    }
}

TEST(a_change_shows_unless_it_is_of_line_ends)
{
    make_repository("sha1");
    CLEANUP(tracked_done) struct tracked tracked = {0};
    tracked_load(".git", "sha1", &tracked);
    put("text", "one\r\ntwo\r\n");
    assert_true(holds_its_blob(&tracked, "text"));
    assert_false(looks_same(&tracked, "text"));
    put("text", "one\ntwo\r");
    assert_false(holds_its_blob(&tracked, "text"));
    unlink("text");
    assert_false(holds_its_blob(&tracked, "text"));
    assert_int_equal(mkfifo("text", 0600), 0);
    assert_false(holds_its_blob(&tracked, "text"));
    assert_false(blob_is(span_of(""), span_of("")));
}

TEST(a_cut_index_lists_only_whole_entries)
{
    struct error err;
    make_repository("sha1");
    CLEANUP(buf_done) struct buf index = {0};
    SUCCEEDS(file_read(".git/index", SIZE_MAX, &index, &err));
    for (size_t len = 0; len < index.len; len += 7) {
        SUCCEEDS(file_replace(".git/index", (struct span){index.data, len}, FILE_CACHED, &err));
        CLEANUP(tracked_done) struct tracked tracked = {0};
        tracked_load(".git", "sha1", &tracked);
        for (size_t i = 0; i < tracked.count; i++)
            assert_int_equal(access(tracked.paths.data + tracked.files[i].path, F_OK), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_of_index_is_read),
        cmocka_unit_test(a_change_shows_unless_it_is_of_line_ends),
        cmocka_unit_test(a_cut_index_lists_only_whole_entries),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
