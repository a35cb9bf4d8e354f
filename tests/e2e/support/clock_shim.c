/* Preloaded into a program, gives it the clock that a test keeps in a file. See clock.py. */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_S INT64_C(1000000000)

struct dial {
    _Atomic int64_t stopped; /* if so, `wall_ns` is the time itself, and otherwise an offset */
    _Atomic int64_t wall_ns;
    _Atomic int64_t slept_ns;
};

static struct dial *dial;

/* Mapped before main(), so that a program that confines itself can still read it. */
__attribute__((constructor)) static void dial_map(void)
{
    const char *path = getenv("TEST_CLOCK_DIAL");
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    void *mapped = mmap(NULL, sizeof(*dial), PROT_READ, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        abort();
    close(fd);
    dial = mapped;
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    if (syscall(SYS_clock_gettime, clock_id, tp) < 0)
        return -1;
    if (!dial)
        return 0;
    int64_t ns = tp->tv_sec * NS_PER_S + tp->tv_nsec;
    if (clock_id == CLOCK_REALTIME)
        ns = dial->wall_ns + (dial->stopped ? 0 : ns);
    else if (clock_id == CLOCK_BOOTTIME)
        ns += dial->slept_ns;
    *tp = (struct timespec){.tv_sec = ns / NS_PER_S, .tv_nsec = ns % NS_PER_S};
    return 0;
}

int gettimeofday(struct timeval *tv, void *tz)
{
    (void)tz;
    struct timespec now = {0};
    int result = clock_gettime(CLOCK_REALTIME, &now);
    *tv = (struct timeval){.tv_sec = now.tv_sec, .tv_usec = now.tv_nsec / 1000};
    return result;
}

time_t time(time_t *timer)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    if (timer)
        *timer = now.tv_sec;
    return now.tv_sec;
}
