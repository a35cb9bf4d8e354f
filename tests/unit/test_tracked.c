/* Our readers of the index and of blobs, on what the real git writes. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "git/repo/blob.h"
#include "git/repo/clean_tree.h"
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

TEST(a_skimmed_index_has_what_a_loaded_one_has)
{
    for (const char *const *format = LIST("sha1", "sha256"); *format; format++) {
        make_repository(*format);
        for (int i = 0; i < 100; i++) {
            CLEANUP(string_free) char *name = xasprintf("src/%0*d", i % 9 + 1, i);
            put(name, name);
        }
        git_do("git,add,.");
        git_do("git,update-index,--skip-worktree,src/a");
        CLEANUP(tracked_done) struct tracked tracked = {0};
        CLEANUP(skimmed_done) struct skimmed skimmed = {0};
        tracked_load(".git", *format, &tracked);
        assert_true(tracked_skim(".git", *format, &skimmed));
        struct tracked_file found;
        size_t id_bytes = 0;
        for (const struct tracked_file *file = tracked.files; file < tracked.files + tracked.count;
             file++) {
            assert_true(skimmed_find(&skimmed, tracked.paths.data + file->path, &found, &id_bytes));
            assert_int_equal(id_bytes, tracked.id_bytes);
            assert_memory_equal(found.id, file->id, id_bytes);
            assert_memory_equal(found.status, file->status, sizeof(found.status));
        }
        for (const char *const *name = LIST("a", "src", "src/5x", "zzz"); *name; name++)
            assert_false(skimmed_find(&skimmed, *name, &found, &id_bytes));

        struct skimmed none = {0};
        git_do("git,update-index,--index-version,4");
        assert_false(tracked_skim(".git", *format, &none));
        git_do("git,update-index,--index-version,3");
        git_do("git,update-index,--split-index");
        assert_false(tracked_skim(".git", *format, &none));
        git_do("git,rm,-rqf,--sparse,src");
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

static bool is_clean(void)
{
    CLEANUP(string_free) char *root = realpath(".", NULL);
    CLEANUP(tracked_done) struct tracked tracked = {0};
    CLEANUP(ignore_done) struct ignore ignore = {.root = root};
    tracked_load(".git", "sha1", &tracked);
    return tree_is_clean(&tracked, &ignore);
}

TEST(a_tree_is_clean_only_without_any_change)
{
    make_repository("sha1");
    put(".gitignore", "*.o\n!kept.o\n/paths\n/output\n");
    git_do("git,add,.");
    git_do("git,rm,-qf,--cached,paths,output");
    put("src/deep/ignored.o", "");
    assert_true(is_clean());

    static const char *const files[][2] = {
        {"text", "one\r\ntwo\r\n"}, {"text", "uno\ntwo\n"}, {"link", "text"}};
    for (size_t i = 0; i < COUNT(files); i++) {
        put(files[i][0], files[i][1]);
        CHECK(!is_clean(), "%s", files[i][1]);
        git_do("git,checkout-index,-af");
        assert_true(is_clean());
    }
    for (const char *const *name = LIST("src/deep/new", "kept.o"); *name; name++) {
        put(*name, "");
        CHECK(!is_clean(), "%s", *name);
        unlink(*name);
    }
    assert_int_equal(rename("src", "src.o"), 0);
    assert_false(is_clean());
    assert_int_equal(rename("src.o", "src"), 0);
    assert_true(is_clean());
    git_do("git,update-index,--chmod=+x,text");
    assert_false(is_clean());
    assert_int_equal(chmod("text", 0700), 0);
    assert_true(is_clean());
    put("meant", "");
    git_do("git,add,-N,meant");
    assert_false(is_clean());
}

static void date(const char *path, long tenths)
{
    const struct timespec time = {1000, tenths * 100000000};
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){time, time}, 0), 0);
}

static bool raciness_ends(void)
{
    struct stat index;
    tracked_end_raciness(".git", "sha1", ".");
    assert_int_equal(stat(".git/index", &index), 0);
    return index.st_mtime > 1000;
}

TEST(an_index_stays_racy_while_that_alone_shows_a_change)
{
    make_repository("sha1");
    date("text", 2);
    git_do("git,add,.");
    git_do("git,rm,-qf,--cached,paths,output,--ignore-unmatch");
    date(".git/index", 5);
    put("text", "uno\ntwo\n");
    date("text", 7);
    assert_false(raciness_ends());
    unlink("text");
    assert_false(raciness_ends());
    put("text", "one\ntwo\n");
    date("text", 7);
    assert_true(raciness_ends());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_of_index_is_read),
        cmocka_unit_test(a_skimmed_index_has_what_a_loaded_one_has),
        cmocka_unit_test(a_change_shows_unless_it_is_of_line_ends),
        cmocka_unit_test(a_cut_index_lists_only_whole_entries),
        cmocka_unit_test(a_tree_is_clean_only_without_any_change),
        cmocka_unit_test(an_index_stays_racy_while_that_alone_shows_a_change),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
