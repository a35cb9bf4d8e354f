#include "executor/backends/container/engine.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "base/system/linux.h"
#include "base/text.h"
#include "executor/backends/scratch.h"
#include "jail/shared/process.h"

#define PATIENCE_MS 10000
#define ANSWER_MAX_BYTES 65536

/* Podman lowers its own limits to as little as these, and may be unable to raise them again. */
#define MAX_FILES 1048576
#define MAX_PROCESSES 32768

/* Not PATH, which may hold a directory that a command can write. */
static const char *const directories[] = {"/usr/bin", "/usr/local/bin", "/usr/sbin", "/snap/bin",
                                          "/run/current-system/sw/bin"};

static char *find_program(const char *name)
{
    for (size_t i = 0; i < COUNT(directories); i++) {
        CLEANUP(string_free)
        char *path = name[0] == '/' ? xstrdup(name) : path_join(directories[i], name);
        if (access(path, X_OK) == 0)
            return TAKE(path);
    }
    return NULL;
}

int engine_find(struct engine *out, struct error *err)
{
    const char *named = setting_of("WRIT_CONTAINER_ENGINE");
    CLEANUP(string_free) char *program = find_program(named ? named : "podman");
    if (!program && !named)
        program = find_program("docker");
    if (!program)
        return error_set(
            err, ERR_UNSUPPORTED,
            "%s is not installed\n  install Podman or Docker, or give its full path in "
            "WRIT_CONTAINER_ENGINE",
            named ? named : "a container engine");
    bool is_podman = text_starts_with(path_name(program), "podman");
    const char *image = setting_of("WRIT_CONTAINER_IMAGE");
    if (!image && !is_podman)
        return error_set(err, ERR_UNSUPPORTED,
                         "Docker needs an image\n  name one that you have pulled in "
                         "WRIT_CONTAINER_IMAGE");
    *out = (struct engine){TAKE(program), is_podman, image, setting_of("WRIT_CONTAINER_RUNTIME")};
    return 0;
}

static void add_socket(struct strings *out, const char *directory, const char *name)
{
    CLEANUP(string_free) char *path = directory ? path_join(directory, name) : NULL;
    char *real = path ? realpath(path, NULL) : NULL;
    if (real)
        strings_adopt(out, real);
}

void engine_list_sockets(struct strings *out)
{
    static const char *const usual[] = {
        "docker.sock",
        "podman/podman.sock",
        "containerd/containerd.sock",
        ".docker/run/docker.sock",
        ".docker/desktop/docker.sock",
        "docker/containerd/containerd.sock",
    };
    const char *const places[] = {"/run", setting_of("XDG_RUNTIME_DIR"), setting_of("HOME")};
    for (size_t i = 0; i < COUNT(places) * COUNT(usual); i++)
        add_socket(out, places[i / COUNT(usual)], usual[i % COUNT(usual)]);
    const char *const chosen[] = {setting_of("DOCKER_HOST"), setting_of("CONTAINER_HOST")};
    for (size_t i = 0; i < COUNT(chosen); i++)
        if (chosen[i] && text_starts_with(chosen[i], "unix://"))
            add_socket(out, "/", chosen[i] + strlen("unix://"));
}

/* Go's CSV reader turns CR LF into LF, and its JSON writer replaces whatever is not UTF-8. */
int engine_require_plain_name(const char *path, struct error *err)
{
    uint32_t code_point = 0;
    for (size_t at = 0, len; path[at]; at += len)
        if ((len = utf8_decode(span_of(path + at), &code_point)) == 0 || code_point < ' ')
            return error_set(err, ERR_UNSUPPORTED,
                             "the backend \"container\" cannot mount %s, whose name has a control "
                             "character or is not UTF-8; rename it, or use --backend native",
                             path);
    return 0;
}

/* --mount takes a line of CSV. */
static void add_field(struct buf *line, const char *key, const char *value)
{
    const char *quote = strpbrk(value, ",\"") ? "\"" : "";
    buf_printf(line, "%s%s=", quote, key);
    for (; *value; value++)
        buf_add(line, *value == '"' ? "\"\"" : value, *value == '"' ? 2 : 1);
    buf_printf(line, "%s,", quote);
}

static void add_mount(const struct manifest *binds, const struct mount *mount, struct strings *out)
{
    if (mount->kind == MOUNT_SCRATCH)
        strings_adopt(out, xasprintf("--tmpfs=%s:rw,exec,mode=1777,size=%" PRId64, mount->path,
                                     scratch_share(binds, mount->path)));
    if (mount->kind == MOUNT_DEVICE)
        strings_adopt(out, xasprintf("--device=%s:%s:rw", mount->path, mount->path));
    if (!mount_is_bound(mount))
        return;
    struct buf line = {0};
    buf_add_text(&line, "--mount=");
    add_field(&line, "src", mount->source);
    add_field(&line, "dst", mount->path);
    /* Last, so that an engine which trims the line takes no space from a path. */
    buf_add_text(&line, mount->kind == MOUNT_READ ? "type=bind,readonly" : "type=bind");
    strings_adopt(out, buf_take(&line));
}

/* The caller's own. An engine's defaults may be more than it is allowed to set. */
static void add_ulimit(const char *name, unsigned resource, rlim_t most, struct strings *out)
{
    struct rlimit limit = {0};
    if (getrlimit(resource, &limit) == 0)
        strings_adopt(out, xasprintf("--ulimit=%s=%" PRId64 ":%" PRId64, name,
                                     (int64_t)MIN(limit.rlim_cur, most),
                                     (int64_t)MIN(limit.rlim_max, most)));
}

static void add_limits(const struct limits *limits, struct strings *out)
{
    add_ulimit("nofile", RLIMIT_NOFILE, MAX_FILES, out);
    add_ulimit("nproc", RLIMIT_NPROC, MAX_PROCESSES, out);
    /* Init is one of them. */
    strings_adopt(out, xasprintf("--pids-limit=%" PRId64, limits->pids ? limits->pids + 1 : -1));
    if (limits->memory_bytes) {
        strings_adopt(out, xasprintf("--memory=%" PRId64, limits->memory_bytes));
        strings_adopt(out, xasprintf("--memory-swap=%" PRId64, limits->memory_bytes));
    }
    if (limits->cpu_millis)
        strings_adopt(out, xasprintf("--cpus=%" PRId64 ".%03" PRId64,
                                     limits->cpu_millis / LIMITS_MILLIS_A_CPU,
                                     limits->cpu_millis % LIMITS_MILLIS_A_CPU));
}

/*
 * Podman takes the runtime before the verb. Docker has it, and its flags, in the daemon's settings.
 */
static void add_verb(const struct engine *engine, const char *verb, bool has_limits,
                     struct strings *out)
{
    strings_add(out, engine->program);
    if (engine->is_podman && engine->runtime) {
        CLEANUP(string_free) char *found = find_program(engine->runtime);
        strings_adopt(out, xasprintf("--runtime=%s", found ? found : engine->runtime));
        bool is_gvisor = text_starts_with(path_name(engine->runtime), "runsc");
        if (is_gvisor && !has_limits && geteuid() != 0)
            strings_add(out, "--runtime-flag=ignore-cgroups");
        if (is_gvisor)
            STRINGS_ADD(out, "--runtime-flag=network=none", "--runtime-flag=host-uds=open");
    }
    strings_add(out, verb);
}

/* False if it had to be killed. */
static bool reap(pid_t pid)
{
    CLEANUP(fd_close) int process = pid_open(pid);
    bool ended = poll(&(struct pollfd){process, POLLIN, 0}, 1, PATIENCE_MS) > 0;
    if (!ended)
        kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    return ended;
}

/* One that does not answer is taken for an ordinary one, and fails when it is asked to run. */
static bool is_rootless_docker(const struct engine *engine)
{
    struct error ignored;
    CLEANUP(strings_done) struct strings arguments = {0};
    CLEANUP(buf_done) struct buf answer = {0};
    CLEANUP(fd_close) int output = memfd_create("docker-info", MFD_CLOEXEC);
    STRINGS_ADD(&arguments, engine->program, "info", "--format={{.SecurityOptions}}");
    pid_t pid = output < 0 ? -1 : engine_spawn(&arguments, output, &ignored);
    return pid > 0 && reap(pid) && lseek(output, 0, SEEK_SET) == 0 &&
           fd_read_all(output, ANSWER_MAX_BYTES, &answer, &ignored) == 0 &&
           strstr(buf_text(&answer), "name=rootless");
}

/*
 * The command must own the caller's files. Rootless Docker maps the caller to its root, and
 * --userns=host keeps a daemon with userns-remap from mapping anyone.
 */
static void add_user(const struct engine *engine, struct strings *out)
{
    bool is_mapped = !engine->is_podman && is_rootless_docker(engine);
    strings_adopt(out, is_mapped ? xstrdup("--user=0:0")
                                 : xasprintf("--user=%u:%u", geteuid(), getegid()));
    if (!engine->is_podman)
        strings_add(out, "--userns=host");
    else if (geteuid() != 0)
        strings_add(out, "--userns=keep-id");
}

void engine_arguments(const struct engine *engine, const char *name, const char *root,
                      const struct manifest *binds, const struct limits *limits,
                      const struct strings *init, struct strings *out)
{
    add_verb(engine, "run", limits_any(limits), out);
    strings_adopt(out, xasprintf("--name=%s", name));
    STRINGS_ADD(out, "--rm", "--network=none", "--ipc=private", "--read-only", "--cap-drop=ALL",
                "--security-opt=no-new-privileges", "--security-opt=label=disable",
                "--log-driver=none", "--init=false", "--no-healthcheck", "--workdir=/");
    strings_add(out, "--oom-score-adj=" PROCESS_FIRST_TO_GO);
    add_user(engine, out);
    if (engine->is_podman)
        STRINGS_ADD(out, "--read-only-tmpfs=false", "--http-proxy=false", "--image-volume=ignore");
    if (!engine->is_podman && engine->runtime)
        strings_adopt(out, xasprintf("--runtime=%s", engine->runtime));
    add_limits(limits, out);
    for (size_t i = 0; i < binds->mount_count; i++)
        add_mount(binds, &binds->mounts[i], out);

    strings_adopt(out, xasprintf("--entrypoint=%s", init->items[0]));
    if (engine->image)
        STRINGS_ADD(out, "--pull=never", "--", engine->image);
    else
        STRINGS_ADD(out, "--no-hosts", "--passwd=false", "--rootfs", root);
    strings_add_each(out, (const char *const *)init->items + 1);
}

pid_t engine_spawn(const struct strings *arguments, int complaints, struct error *err)
{
    pid_t pid = fork();
    if (pid != 0)
        return pid < 0 ? error_errno(err, "cannot start %s", arguments->items[0]) : pid;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    unsetenv("WRIT_TOKEN");
    int fds[] = {open("/dev/null", O_RDONLY | O_CLOEXEC), complaints, complaints};
    if (setsid() >= 0 && chdir("/") == 0 && fds_arrange(fds, COUNT(fds)))
        execv(arguments->items[0], arguments->items);
    dprintf(STDERR_FILENO, "cannot start %s: %m", arguments->items[0]);
    _exit(1);
}

void engine_finish(const struct engine *engine, const char *name, pid_t pid, int complaints)
{
    if (reap(pid))
        return;
    struct error ignored;
    CLEANUP(strings_done) struct strings arguments = {0};
    add_verb(engine, "rm", false, &arguments);
    STRINGS_ADD(&arguments, "--force", engine->is_podman ? "--time=0" : "--volumes", name);
    pid_t remover = engine_spawn(&arguments, complaints, &ignored);
    if (remover > 0)
        reap(remover);
}

void engine_done(struct engine *engine)
{
    string_free(&engine->program);
}
