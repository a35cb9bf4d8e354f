#include "executor/guard/calls/filter.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/btrfs.h>
#include <linux/filter.h>
#include <linux/fs.h>
#include <linux/fsverity.h>
#include <linux/msdos_fs.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/alloc.h"
#include "executor/guard/calls/operation.h"
#include "jail/shared/process.h"

#define LIST_ROWS 12

/*
 * This opens the way out and guards nothing: a call that slips past meets a network with no route.
 * A Unix socket is known by the length of its address, which spares most commands the trap. An IP
 * datagram socket is trapped as it is made, so that the resolver is there for its first query.
 */
static const struct filter_row network_rows[] = {
    {SYS_connect, FILTER_ALLOW, {FILTER_IS(2, sizeof(struct sockaddr_un))}},
    {SYS_connect, .action = FILTER_HOLD},
    {SYS_socket, FILTER_HOLD, {FILTER_IS(0, AF_INET), FILTER_SOCKET_TYPE_IS(SOCK_DGRAM)}},
    {SYS_socket, FILTER_HOLD, {FILTER_IS(0, AF_INET6), FILTER_SOCKET_TYPE_IS(SOCK_DGRAM)}},
};

/* These change a file or a directory that is only open for reading. */
static const uint32_t changing_requests[] = {
    FS_IOC_SETFLAGS,
    FS_IOC_FSSETXATTR,
    FS_IOC_SETVERSION,
    _IOW('f', 4, long), /* ext4's own number for the same */
    _IO('f', 9),        /* EXT4_IOC_MIGRATE */
    FAT_IOCTL_SET_ATTRIBUTES,
    FS_IOC_ENABLE_VERITY,
    FS_IOC_SET_ENCRYPTION_POLICY,
    BTRFS_IOC_SUBVOL_CREATE,
    BTRFS_IOC_SUBVOL_CREATE_V2,
    BTRFS_IOC_SNAP_DESTROY,
    BTRFS_IOC_SNAP_DESTROY_V2,
    BTRFS_IOC_SUBVOL_SETFLAGS,
};

struct filter_rows {
    struct filter_row *items;
    size_t count;
};

/* Keeps them in order of number, and those of one number in the order in which they come. */
static void add_row(struct filter_rows *rows, struct filter_row row)
{
    struct filter_row *place = APPEND(rows->items, rows->count);
    for (; place > rows->items && place[-1].number > row.number; place--)
        place[0] = place[-1];
    *place = row;
}

static void add_file_rows(const struct filter_needs *needs, struct filter_rows *rows)
{
    struct operation_trap trap;
    for (size_t i = 0; operation_trap_at(i, &trap); i++) {
        if (trap.flags_argument >= 0 && !needs->reads)
            add_row(rows, (struct filter_row){
                              trap.number,
                              FILTER_ALLOW,
                              {{(unsigned)trap.flags_argument, O_ACCMODE | O_CREAT | O_TRUNC, 0}}});
        if (trap.kind != OPERATION_LOOK || needs->looks)
            add_row(rows, (struct filter_row){trap.number, .action = FILTER_HOLD});
    }
    for (size_t i = 0; i < COUNT(changing_requests); i++)
        add_row(rows, (struct filter_row){
                          SYS_ioctl, FILTER_FAIL(ENOTTY), {FILTER_IS(1, changing_requests[i])}});
    /* A lease would hold the guard up when it opens that file. */
    add_row(rows, (struct filter_row){SYS_fcntl, FILTER_FAIL(EINVAL), {FILTER_IS(1, F_SETLEASE)}});
    /* If the guard died, a newer filter's listener could answer in its place. */
    add_row(rows, (struct filter_row){SYS_seccomp,
                                      FILTER_FAIL(EBUSY),
                                      {FILTER_IS(0, SECCOMP_SET_MODE_FILTER),
                                       FILTER_HAS(1, SECCOMP_FILTER_FLAG_NEW_LISTENER)}});
}

static void emit(struct buf *out, uint16_t code, size_t value, size_t skip_if_so,
                 size_t skip_if_not)
{
    struct sock_filter step = {code, (uint8_t)skip_if_so, (uint8_t)skip_if_not, (uint32_t)value};
    buf_add(out, &step, sizeof(step));
}

static size_t steps_in(const struct buf *code)
{
    return code->len / sizeof(struct sock_filter);
}

static void emit_tests(const struct filter_row *row, size_t done, struct buf *out)
{
    if (done == COUNT(row->tests) || !row->tests[done].mask) {
        emit(out, BPF_RET | BPF_K, row->action, 0, 0);
        return;
    }
    const struct filter_test *test = &row->tests[done];
    CLEANUP(buf_done) struct buf rest = {0};
    emit_tests(row, done + 1, &rest);
    emit(out, BPF_LD | BPF_W | BPF_ABS,
         offsetof(struct seccomp_data, args) + test->argument * sizeof(uint64_t) + TRAP_LOW_WORD, 0,
         0);
    if (test->mask != UINT32_MAX)
        emit(out, BPF_ALU | BPF_AND | BPF_K, test->mask, 0, 0);
    emit(out, BPF_JMP | BPF_JEQ | BPF_K, test->value, 0, steps_in(&rest));
    buf_add(out, rest.data, rest.len);
}

static bool is_plain_hold(const struct filter_row *row)
{
    return row->action == FILTER_HOLD && !row->tests[0].mask;
}

/* Tries each number in turn. The plain holds come last and share an answer, to keep it short. */
static void emit_list(const struct filter_row *rows, size_t count, struct buf *out)
{
    int plain[LIST_ROWS];
    size_t plain_count = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        CLEANUP(buf_done) struct buf tests = {0};
        for (; end < count && rows[end].number == rows[first].number; end++)
            emit_tests(&rows[end], 0, &tests);
        if (is_plain_hold(&rows[first])) {
            plain[plain_count++] = rows[first].number;
            continue;
        }
        if (rows[end - 1].tests[0].mask)
            emit(&tests, BPF_RET | BPF_K, FILTER_ALLOW, 0, 0);
        emit(out, BPF_JMP | BPF_JEQ | BPF_K, (size_t)rows[first].number, 0, steps_in(&tests));
        buf_add(out, tests.data, tests.len);
    }
    for (size_t i = 0; i < plain_count; i++)
        emit(out, BPF_JMP | BPF_JEQ | BPF_K, (size_t)plain[i], plain_count - i, 0);
    emit(out, BPF_RET | BPF_K, FILTER_ALLOW, 0, 0);
    if (plain_count > 0)
        emit(out, BPF_RET | BPF_K, FILTER_HOLD, 0, 0);
}

/*
 * As it installs the program, the kernel compiles it and tries it on every call's number. That is
 * part of each run's start, so it is a search among short lists.
 */
static void emit_search(const struct filter_row *rows, size_t count, struct buf *out)
{
    CLEANUP(buf_done) struct buf lower = {0};
    size_t half = count / 2;
    while (half > 0 && rows[half - 1].number == rows[half].number)
        half--;
    while (half < count && rows[half].number == rows[0].number)
        half++;
    if (half == count || count <= LIST_ROWS) {
        emit_list(rows, count, out);
        return;
    }

    emit_search(rows, half, &lower);
    bool is_far = steps_in(&lower) > UINT8_MAX;
    emit(out, BPF_JMP | BPF_JGE | BPF_K, (size_t)rows[half].number, is_far ? 0 : steps_in(&lower),
         is_far);
    if (is_far)
        emit(out, BPF_JMP | BPF_JA, steps_in(&lower), 0, 0);
    buf_add(out, lower.data, lower.len);
    emit_search(rows + half, count - half, out);
}

void filter_build(const struct filter_needs *needs, struct buf *out)
{
    struct filter_rows rows = {0};
    for (size_t i = 0; i < needs->row_count; i++)
        add_row(&rows, needs->rows[i]);
    if (needs->sockets)
        add_row(&rows, (struct filter_row){SYS_connect, .action = FILTER_HOLD});
    for (size_t i = 0; needs->network && i < COUNT(network_rows); i++)
        add_row(&rows, network_rows[i]);
    if (needs->changes)
        add_file_rows(needs, &rows);
    if (rows.count > 0) {
        emit(out, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0, 0);
        emit_search(rows.items, rows.count, out);
    }
    free(rows.items);
}
