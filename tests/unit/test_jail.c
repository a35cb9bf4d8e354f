/* The jail's manifest and messages, and what it promises the file guard. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/nsfs.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/system/unix_socket.h"
#include "executor/backends/jail_input.h"
#include "executor/guard/calls/filter.h"
#include "executor/guard/calls/trap.h"
#include "jail/shared/mount_api.h"
#include "tests/unit/support.h"

#define PATIENCE_MS 30000

static void format_example(struct buf *out)
{
    CLEANUP(jail_manifest_done)
    struct jail_manifest manifest = {
        .command = list_of("sh,-c,,\xff"),
        .environment = list_of("A=b"),
        .cgroups = list_of("/sys/fs/cgroup/run"),
        .directory = xstrdup("/work"),
        .limits = {1, 2, 3},
        .term = {-4, INT64_MAX},
        .trap_required = true,
        .has_image = true,
    };
    jail_manifest_add(&manifest, (struct step){STEP_BIND, LANDLOCK_READ, true, false, "/a", "/b"});
    jail_manifest_add(&manifest, (struct step){STEP_SEAL, .path = "/c"});
    filter_build(&(struct filter_needs){.network = true}, &manifest.trap_filter);
    jail_manifest_format(&manifest, out);
}

TEST(a_manifest_reads_back_whole_or_not_at_all)
{
    struct error err;
    CLEANUP(buf_done) struct buf bytes = {0};
    CLEANUP(jail_manifest_done) struct jail_manifest manifest = {0};
    format_example(&bytes);
    for (size_t len = 0; len <= bytes.len + 1; len++)
        if (len != bytes.len)
            FAILS(jail_manifest_parse((struct span){bytes.data, len}, &manifest, &err),
                  ERR_INTERNAL, "malformed");

    SUCCEEDS(jail_manifest_parse(buf_span(&bytes), &manifest, &err));
    expect_text(strings_join(&manifest.command, ","), "sh,-c,,\xff");
    assert_int_equal(manifest.step_count, 2);
    assert_string_equal(manifest.steps[0].source, "/b");
    assert_true(manifest.steps[0].read_only && !manifest.steps[0].may_create);
    assert_true(manifest.limits.pids == 2 && manifest.term.freeze_ms == -4);
    assert_true(manifest.trap_required && !manifest.landlock_required && manifest.has_image);
}

TEST(a_damaged_manifest_is_refused_or_means_just_what_it_says)
{
    CLEANUP(buf_done) struct buf bytes = {0};
    format_example(&bytes);
    for (size_t bit = 0; bit < bytes.len * 8; bit++) {
        struct error err;
        unsigned char *byte = (unsigned char *)bytes.data + bit / 8;
        CLEANUP(jail_manifest_done) struct jail_manifest manifest = {0};
        CLEANUP(buf_done) struct buf again = {0};
        *byte ^= (unsigned char)(1U << bit % 8);
        if (jail_manifest_parse(buf_span(&bytes), &manifest, &err) == 0) {
            jail_manifest_format(&manifest, &again);
            assert_int_equal(again.len, bytes.len);
            assert_memory_equal(again.data, bytes.data, bytes.len);
        }
        *byte ^= (unsigned char)(1U << bit % 8);
    }
}

TEST(a_manifest_must_be_sealed)
{
    struct error err;
    CLEANUP(buf_done) struct buf bytes = {0};
    CLEANUP(jail_manifest_done) struct jail_manifest manifest = {0};
    CLEANUP(fd_close) int open_file = memfd_create("manifest", MFD_CLOEXEC);
    format_example(&bytes);
    assert_int_equal(pwrite(open_file, bytes.data, bytes.len, 0), bytes.len);
    FAILS(jail_manifest_read(open_file, true, &manifest, &err), ERR_INTERNAL, "not sealed");

    CLEANUP(fd_close) int sealed = jail_manifest_seal(&manifest, &err);
    assert_int_equal(pwrite(sealed, "x", 1, 0), -1);
    SUCCEEDS(jail_manifest_read(sealed, true, &manifest, &err));
}

TEST(a_message_keeps_its_descriptors_places_and_an_unknown_one_is_refused)
{
    struct error err;
    CLEANUP(fd_close) int ours = -1;
    CLEANUP(fd_close) int theirs = -1;
    CLEANUP(jail_message_done) struct jail_message message = {0};
    SUCCEEDS(unix_socket_pair(&ours, &theirs, &err));
    const uint32_t unknown[] = {0, JAIL_ENDED + 1};
    for (size_t i = 0; i < COUNT(unknown); i++) {
        assert_true(jail_send(theirs, &(struct jail_message){.type = unknown[i]}));
        FAILS(jail_receive(ours, &message, &err), ERR_INTERNAL, "unexpected message");
    }
    assert_true(jail_send_fds(theirs, JAIL_BUILT, (int[]){-1, ours, -1, theirs}, 4));
    SUCCEEDS(jail_expect(ours, JAIL_BUILT, &message, &err));
    assert_true(message.fds[0] < 0 && message.fds[2] < 0);
    assert_true(fds_are_same_file(message.fds[1], ours));
    assert_true(fds_are_same_file(message.fds[3], theirs));
}

static struct sandbox_spec spec_for(const struct backend *backend, const struct manifest *manifest,
                                    const struct strings *command, int null)
{
    return (struct sandbox_spec){
        .backend = backend,
        .manifest = manifest,
        .command = command,
        .stdio = {null, null, null},
        .network = -1,
        .term = {INT64_MAX, clock_steady_ms() + PATIENCE_MS},
    };
}

TEST(a_message_that_has_no_place_ends_the_tree)
{
    const uint32_t types[] = {JAIL_ENDED + 1, JAIL_MANIFEST};
    for (size_t i = 0; i < COUNT(types); i++) {
        struct error err;
        CLEANUP(fd_close) int null = open("/dev/null", O_RDWR | O_CLOEXEC);
        CLEANUP(strings_done) struct strings command = list_of("/bin/sleep,600");
        CLEANUP(sandbox_free) struct sandbox *sandbox = NULL;
        const struct manifest manifest = {0};
        struct sandbox_spec spec = spec_for(&backend_none, &manifest, &command, null);
        SUCCEEDS(sandbox_start(&spec, &sandbox, &err));
        assert_true(jail_send(sandbox->channel, &(struct jail_message){.type = types[i]}));
        assert_int_equal(sandbox_next(sandbox), SANDBOX_ENDED);
        assert_true(sandbox->end.status == 128 + SIGKILL && !sandbox->end.overdue);
    }
}

static bool works(const struct backend *backend)
{
    struct error ignored;
    return backend_try(backend, &ignored) == 0 && backend->can_guard();
}

static int run_in(const struct backend *backend, const struct manifest *manifest, const char *line)
{
    struct error err;
    int status = -1;
    CLEANUP(fd_close) int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    CLEANUP(strings_done) struct strings command = {0};
    STRINGS_ADD(&command, "/bin/sh", "-c", line);
    SUCCEEDS(backend_call(backend, manifest, &command, (int[]){null, null, null}, PATIENCE_MS,
                          &status, &err));
    return status;
}

static void check_guarded_mount(const struct backend *backend)
{
    if (!works(backend))
        skip();
    struct error err;
    char directory[] = "/var/tmp/writ-test-XXXXXX";
    assert_non_null(mkdtemp(directory));
    CLEANUP(manifest_done) struct manifest manifest = {.directory = xstrdup(directory)};
    manifest_add_system(&manifest);
    manifest_add(&manifest, MOUNT_WRITE, directory, NULL);
    assert_int_equal(run_in(backend, &manifest, "echo old >file"), 0);

    manifest.mounts[manifest.mount_count - 1].guarded = true;
    assert_int_not_equal(run_in(backend, &manifest, "echo new >file"), 0);
    assert_int_not_equal(run_in(backend, &manifest, "mkdir other || rm file"), 0);
    /* The mount itself stays writable, for the guard. */
    assert_int_equal(run_in(backend, &manifest, "grep -q old file && ls && test -w ."), 0);
    SUCCEEDS(tree_remove(directory, &err));
}

TEST(a_guarded_mount_is_only_read_on_native)
{
    check_guarded_mount(&backend_native);
}

TEST(a_guarded_mount_is_only_read_on_bubblewrap)
{
    check_guarded_mount(&backend_bubblewrap);
}

TEST(a_guarded_mount_is_only_read_on_landlock)
{
    check_guarded_mount(&backend_landlock);
}

/* The first call that is held must be the command's own execve, and its path can be read. */
static void serve_execve(void *context, struct sandbox *sandbox)
{
    struct seccomp_notif notice = {0};
    assert_int_equal(poll(&(struct pollfd){sandbox->trap, POLLIN, 0}, 1, PATIENCE_MS), 1);
    assert_int_equal(ioctl(sandbox->trap, SECCOMP_IOCTL_NOTIF_RECV, &notice), 0);
    assert_int_equal(notice.data.nr, SYS_execve);
    struct iovec here = {context, sizeof("/bin/true")};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in another process. */
    struct iovec there = {(void *)(uintptr_t)notice.data.args[0], here.iov_len};
    assert_int_equal(process_vm_readv((pid_t)notice.pid, &here, 1, &there, 1, 0), here.iov_len);

    assert_int_equal(faccessat(sandbox->root, "usr", F_OK, 0), 0);
    assert_int_equal(faccessat(sandbox->root, "var", F_OK, 0), -1);
    assert_int_equal(ioctl(sandbox->mounts, NS_GET_NSTYPE), CLONE_NEWNS);
    assert_int_equal(ioctl(sandbox->network, NS_GET_NSTYPE), CLONE_NEWNET);
    trap_release(sandbox->trap, notice.id);
}

static void check_listener(const struct backend *backend)
{
    if (!works(backend))
        skip();
    static const struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_execve, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mkdirat, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
    };
    struct error err;
    char path[sizeof("/bin/true")] = "";
    CLEANUP(fd_close) int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    CLEANUP(strings_done) struct strings command = list_of("/bin/true");
    CLEANUP(manifest_done) struct manifest manifest = {.trap_required = true};
    manifest_add_system(&manifest);
    buf_add(&manifest.trap_filter, filter, sizeof(filter));
    struct sandbox_spec spec = spec_for(backend, &manifest, &command, null);
    spec.on_trap = serve_execve;
    spec.context = path;

    CLEANUP(sandbox_free) struct sandbox *sandbox = NULL;
    SUCCEEDS(sandbox_start(&spec, &sandbox, &err));
    assert_string_equal(path, "/bin/true");
    assert_int_equal(sandbox_next(sandbox), SANDBOX_ENDED);
    assert_int_equal(sandbox->end.status, 0);
}

TEST(the_listener_comes_before_the_command_on_native)
{
    check_listener(&backend_native);
}

TEST(the_listener_comes_before_the_command_on_bubblewrap)
{
    check_listener(&backend_bubblewrap);
}

/* In a child, which takes the one listener that the kernel allows. Gives the step that failed. */
static int start_below_a_listener(void)
{
    struct error err;
    CLEANUP(fd_close) int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    CLEANUP(strings_done) struct strings command = list_of("/bin/true");
    CLEANUP(manifest_done) struct manifest manifest = {0};
    const struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    manifest_add_system(&manifest);
    buf_add(&manifest.trap_filter, &allow, sizeof(allow));
    if (process_set_trap(buf_span(&manifest.trap_filter), &err) < 0 || backend_native.can_guard())
        return 1;

    struct sandbox_spec spec = spec_for(&backend_native, &manifest, &command, null);
    CLEANUP(sandbox_free) struct sandbox *sandbox = NULL;
    if (sandbox_start(&spec, &sandbox, &err) < 0 || sandbox->trap >= 0 || sandbox->root >= 0)
        return 2;
    sandbox_free(&sandbox);
    manifest.trap_required = true;
    return sandbox_start(&spec, &sandbox, &err) < 0 && err.code == ERR_UNSUPPORTED ? 0 : 3;
}

TEST(without_a_listener_only_a_run_that_requires_one_fails)
{
    if (!works(&backend_native))
        skip();
    pid_t pid = fork();
    if (pid == 0)
        _exit(start_below_a_listener());
    int status = -1;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    CHECK(status == 0, "step %d failed", WEXITSTATUS(status));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_manifest_reads_back_whole_or_not_at_all),
        cmocka_unit_test(a_damaged_manifest_is_refused_or_means_just_what_it_says),
        cmocka_unit_test(a_manifest_must_be_sealed),
        cmocka_unit_test(a_message_keeps_its_descriptors_places_and_an_unknown_one_is_refused),
        cmocka_unit_test(a_message_that_has_no_place_ends_the_tree),
        cmocka_unit_test(a_guarded_mount_is_only_read_on_native),
        cmocka_unit_test(a_guarded_mount_is_only_read_on_bubblewrap),
        cmocka_unit_test(a_guarded_mount_is_only_read_on_landlock),
        cmocka_unit_test(the_listener_comes_before_the_command_on_native),
        cmocka_unit_test(the_listener_comes_before_the_command_on_bubblewrap),
        cmocka_unit_test(without_a_listener_only_a_run_that_requires_one_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
