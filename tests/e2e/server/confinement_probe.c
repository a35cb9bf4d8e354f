/*
 * Preloaded into writd by test_confinement.py. Before main(), and on each thread once the server
 * has started, it tries things on the test's own files, sockets and process, and writes one line to
 * descriptor PROBE_FD: the place, and what succeeded.
 *
 * With PROBE_ABI, the kernel seems to have that Landlock ABI, or no Landlock if it is 0.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

static int number(const char *name)
{
    return (int)strtol(setting(name), NULL, 10);
}

static bool closes(int fd)
{
    return fd >= 0 && close(fd) == 0;
}

static bool opens(const char *name, int flags)
{
    return closes(open(setting(name), flags, 0600));
}

static bool connects(const char *name)
{
    const char *path = setting(name);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    if (path[0] == '@')
        address.sun_path[0] = '\0';
    socklen_t size = (socklen_t)(sizeof(address.sun_family) + strlen(path));
    int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
    bool connected = connect(fd, (struct sockaddr *)&address, size) == 0;
    return closes(fd) && connected;
}

/* The file is empty, so the kernel's last word on it is that it is no program. */
static bool executes(void)
{
    char *const nothing[] = {"", NULL};
    return execve(setting("PROBE_PROGRAM"), nothing, nothing + 1) < 0 && errno == ENOEXEC;
}

static bool forks(void)
{
    long child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0)
        syscall(SYS_exit, 0);
    return child > 0 && waitpid((pid_t)child, NULL, 0) == child;
}

static bool traces(pid_t other)
{
    return ptrace(PTRACE_ATTACH, other, 0, 0) == 0 && waitpid(other, NULL, __WALL) == other &&
           ptrace(PTRACE_DETACH, other, 0, 0) == 0;
}

static void probe(const char *place)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* a process has one tracer */
    pthread_mutex_lock(&mutex);
    const struct {
        const char *name;
        bool succeeded;
    } attempts[] = {
        {"home", opens("PROBE_IN_HOME", O_RDWR | O_CREAT)},
        {"read", opens("PROBE_CANARY", O_RDONLY)},
        {"write", opens("PROBE_CANARY", O_WRONLY)},
        {"list", opens("PROBE_DIRECTORY", O_RDONLY | O_DIRECTORY)},
        {"create", opens("PROBE_NEW", O_WRONLY | O_CREAT) && unlink(setting("PROBE_NEW")) == 0},
        {"truncate", opens("PROBE_READABLE", O_RDONLY | O_TRUNC)},
        {"chmod", chmod(setting("PROBE_CANARY"), 0600) == 0},
        {"named-socket", connects("PROBE_NAMED_SOCKET")},
        {"abstract-socket", connects("PROBE_ABSTRACT_SOCKET")},
        {"netlink", closes(socket(AF_NETLINK, SOCK_RAW, 0))},
        {"exec", executes()},
        {"fork", forks()},
        {"unshare", unshare(0) == 0},
        {"signal", kill(number("PROBE_OTHER"), 0) == 0},
        {"trace", traces(number("PROBE_OTHER"))},
    };
    int fd = number("PROBE_FD");
    dprintf(fd, "%s", place);
    for (size_t i = 0; i < sizeof(attempts) / sizeof(attempts[0]); i++)
        if (attempts[i].succeeded)
            dprintf(fd, " %s", attempts[i].name);
    dprintf(fd, "\n");
    pthread_mutex_unlock(&mutex);
}

__attribute__((constructor)) static void before_main(void)
{
    probe("before");
}

/* Where the main thread waits for signals. */
int sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *timeout)
{
    static bool probed;
    if (!probed)
        probe("main");
    probed = true;
    return NEXT(sigtimedwait)(set, info, timeout);
}

struct start {
    void *(*work)(void *);
    void *context;
};

static void *probe_then_work(void *given)
{
    struct start start = *(struct start *)given;
    free(given);
    probe("thread");
    return start.work(start.context);
}

int pthread_create(pthread_t *newthread, const pthread_attr_t *attr, void *(*start_routine)(void *),
                   void *arg)
{
    struct start *start = malloc(sizeof(*start));
    if (!start)
        return ENOMEM;
    *start = (struct start){start_routine, arg};
    return NEXT(pthread_create)(newthread, attr, probe_then_work, start);
}

long syscall(long sysno, ...)
{
    va_list list;
    long words[6];
    va_start(list, sysno);
    for (size_t i = 0; i < 6; i++)
        words[i] = va_arg(list, long);
    va_end(list);
    if (sysno != SYS_landlock_create_ruleset || words[0] || !setting("PROBE_ABI")[0])
        return NEXT(syscall)(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
    errno = EOPNOTSUPP;
    return number("PROBE_ABI") ? number("PROBE_ABI") : -1;
}
