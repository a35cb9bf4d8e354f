/* The seccomp program that holds the command's calls for the guard, and for egress behind it. */
#pragma once

#include <linux/seccomp.h>
#include <stdint.h>

#include "base/buf.h"

#define FILTER_ALLOW SECCOMP_RET_ALLOW
#define FILTER_HOLD SECCOMP_RET_USER_NOTIF
#define FILTER_FAIL(code) (SECCOMP_RET_ERRNO | (code))

/* On the low 32 bits of an argument, which is all that the kernel reads of these. */
struct filter_test {
    unsigned argument;
    uint32_t mask; /* 0 for no test */
    uint32_t value;
};

#define FILTER_IS(argument, value)  \
    {                               \
        argument, UINT32_MAX, value \
    }
#define FILTER_HAS(argument, flag) \
    {                              \
        argument, flag, flag       \
    }
#define FILTER_SOCKET_TYPE_IS(type) \
    {                               \
        1, 0xf, type                \
    }

/* The first that matches decides. The sandbox's own filter refuses other architectures' calls. */
struct filter_row {
    int number;
    uint32_t action;
    struct filter_test tests[2];
};

struct filter_needs {
    const struct filter_row *rows; /* these come first */
    size_t row_count;
    bool network; /* connections */
    bool sockets; /* those to Unix sockets too */
    bool changes; /* to files */
    bool reads;
    bool looks;
};

/* Appends the program's `struct sock_filter`s. */
void filter_build(const struct filter_needs *needs, struct buf *out);
