#include "cli/gc/schedule.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "cli/kit/process.h"
#include "client/enclosing_run.h"

/* It has the last one's output, and its time is the clock. */
#define LOG "gc.log"
#define INTERVAL_S 86400

void gc_start_if_due(void)
{
    struct error ignored;
    struct stat status;
    CLEANUP(string_free) char *home = NULL;
    if (home_of_writ(&home, &ignored) < 0)
        return;
    CLEANUP(string_free) char *path = path_join(home, LOG);
    int64_t now_s = clock_now_s();
    bool has_clock = stat(path, &status) == 0;
    if ((has_clock ? llabs(now_s - status.st_mtime) < INTERVAL_S : errno != ENOENT) ||
        enclosing_run_exists())
        return;

    CLEANUP(fd_close)
    int log = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (log < 0 || futimens(log, NULL) < 0 || !has_clock)
        return;
    pid_t collector = 0;
    char *words[] = {"writ", "gc", NULL};
    CLEANUP(string_free) char *variable = xconcat("WRIT_HOME=", home);
    struct process_options options = {"/proc/self/exe", words, variable, "/", .log_fd = log};
    (void)!process_start(&options, &collector, &ignored);
}
