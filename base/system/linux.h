/* What we use of Linux that the oldest headers lack: Ubuntu 22.04's, of 5.15 and glibc 2.35. */
#pragma once

#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
#define SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV (1UL << 5)
#endif

#ifndef MFD_EXEC
#define MFD_EXEC 0x10U
#endif

#ifndef SYS_fchmodat2
#define SYS_fchmodat2 452
#endif

/* P_PIDFD, for waitid(). */
#define WAIT_FOR_PIDFD ((idtype_t)3)

/* A pidfd, or -1 with errno set. */
static inline int pid_open(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

static inline int pid_signal(int pidfd, int number)
{
    return (int)syscall(SYS_pidfd_send_signal, pidfd, number, NULL, 0);
}
