/* The few language extensions that every module uses. */
#pragma once

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Calls `destructor(&variable)` when the variable leaves scope. Never mix with goto. */
#define CLEANUP(destructor) __attribute__((cleanup(destructor)))

/* Moves a pointer out of a CLEANUP variable. */
#define TAKE(pointer)                           \
    __extension__({                             \
        __typeof__(pointer) taken_ = (pointer); \
        (pointer) = NULL;                       \
        taken_;                                 \
    })

/* Moves a descriptor out of a CLEANUP variable. */
#define TAKE_FD(fd)           \
    __extension__({           \
        int taken_fd_ = (fd); \
        (fd) = -1;            \
        taken_fd_;            \
    })
