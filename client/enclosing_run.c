#include "client/enclosing_run.h"

#include <limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "base/text.h"

#define STAT_MAX_BYTES 4096
#define ANCESTORS_MAX 256

/* As /proc/PID/stat shows the name of a sandbox's first process. */
#define INIT_NAME " (sandbox-init) "

/* A backend that cannot mount keeps what /run/writ would hold in a directory called "run". */
#define PROGRAM_IN_SPOOL "/run/bin/writ"

static bool is_socket(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISSOCK(status.st_mode);
}

static char *socket_beside_program(void)
{
    const char *program = (const char *)getauxval(AT_EXECFN); // NOLINT(performance-no-int-to-ptr)
    if (!program || !text_ends_with(program, PROGRAM_IN_SPOOL))
        return NULL;
    CLEANUP(string_free) char *programs = path_parent(program);
    CLEANUP(string_free) char *runtime = path_parent(programs);
    CLEANUP(string_free) char *socket = path_join(runtime, path_name(ENCLOSING_RUN_SOCKET));
    return is_socket(socket) ? TAKE(socket) : NULL;
}

char *enclosing_run_socket(void)
{
    if (setting_of(ENCLOSING_RUN_VARIABLE))
        return xstrdup(setting_of(ENCLOSING_RUN_VARIABLE));
    return is_socket(ENCLOSING_RUN_SOCKET) ? xstrdup(ENCLOSING_RUN_SOCKET)
                                           : socket_beside_program();
}

/* The line is "PID (NAME) STATE PARENT ...", where the name may hold anything. 0 if it is not. */
static int64_t parent_in(const char *line)
{
    const char *name_end = strrchr(line, ')');
    struct span rest = span_of(name_end ? name_end : "");
    struct span field = {0};
    for (int i = 0; i < 3; i++)
        if (!span_next(&rest, ' ', &field))
            return 0;
    int64_t parent = 0;
    return text_to_number(field, INT_MAX, &parent) ? parent : 0;
}

static bool descends_from_init(void)
{
    int64_t pid = getppid();
    for (int i = 0; i < ANCESTORS_MAX && pid > 0; i++) {
        CLEANUP(string_free) char *path = xasprintf("/proc/%d/stat", (int)pid);
        CLEANUP(buf_done) struct buf line = {0};
        struct error ignored;
        if (file_read(path, STAT_MAX_BYTES, &line, &ignored) < 0)
            return false;
        if (strstr(buf_text(&line), INIT_NAME))
            return true;
        pid = parent_in(buf_text(&line));
    }
    return false;
}

bool enclosing_run_exists(void)
{
    if (setting_of("WRIT_RUN") || setting_of(ENCLOSING_RUN_VARIABLE))
        return true;
    /* Every sandbox sets this, so outside there is seldom more to look at. */
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 0)
        return false;
    CLEANUP(string_free) char *socket = enclosing_run_socket();
    return socket || descends_from_init();
}
