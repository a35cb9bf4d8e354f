/* What this host can enforce, found by trying. */
#include <sys/prctl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "executor/backends/backend.h"
#include "executor/backends/cgroup.h"
#include "executor/backends/namespaces.h"
#include "jail/shared/landlock.h"

static void add_check(json_t *checks, const char *name, bool required, bool ok, const char *detail,
                      const char *remedy)
{
    /* An error's later lines are its remedy, which has a field of its own here. */
    struct span rest = span_of(detail);
    struct span first_line = rest;
    span_next(&rest, '\n', &first_line);
    CLEANUP(string_free) char *cause = span_dup(first_line);
    CLEANUP(string_free) char *advice = span_dup(rest.len ? span_trim(rest) : span_of(remedy));

    json_t *check = json_pack("{s:s, s:b, s:b, s:o}", "name", name, "ok", ok, "required", required,
                              "detail", json_bytes(cause));
    if (!ok)
        json_put(check, "remedy", json_bytes(advice));
    json_array_append_new(checks, check);
}

static void check_namespaces(json_t *checks)
{
    struct error err;
    bool ok = namespaces_try(&err) == 0;
    add_check(checks, "namespaces", false, ok,
              ok ? "user, mount, pid, network and IPC, without root" : err.message, "");
}

static void check_landlock(json_t *checks)
{
    int abi = 0;
    struct error err;
    bool ok = landlock_probe(&abi, &err) == 0;
    CLEANUP(string_free) char *version = xasprintf("ABI %d", abi);
    add_check(checks, "landlock", false, ok, ok ? version : err.message, landlock_remedy);

    bool sockets = abi >= LANDLOCK_ABI_SOCKETS || backend_native.can_guard();
    add_check(checks, "named sockets", false, sockets,
              sockets ? "the host's are out of reach, even in granted directories"
                      : "a run whose rights cover the host's services can use no Unix socket",
              "use Linux 7.1 or later, or mend the file guard");
}

static void check_seccomp(json_t *checks)
{
    bool ok = prctl(PR_GET_SECCOMP) >= 0;
    add_check(checks, "seccomp", false, ok,
              ok ? "system calls are filtered" : "this kernel has no seccomp",
              "use a kernel built with CONFIG_SECCOMP_FILTER");
}

static void check_file_guard(json_t *checks)
{
    bool ok = backend_native.can_guard();
    add_check(checks, "file guard", false, ok,
              ok ? "each change to a file is judged as it happens"
                 : "a run can create denied files, which are only reported afterwards",
              "it needs Landlock, kernel.yama.ptrace_scope below 3, and no seccomp listener around "
              "Writ, such as a container's or that of WSL2's networkingMode=mirrored");
}

static void check_limits(json_t *checks)
{
    struct limits left = {.memory_bytes = 1 << 30, .pids = 100, .cpu_millis = 1000};
    CLEANUP(string_free) char *name = xasprintf("doctor-%d", getpid());
    CLEANUP(cgroups_remove) struct strings groups = {0};
    cgroups_make(name, &left, &groups);
    CLEANUP(string_free)
    char *lack =
        xasprintf("no control group can hold%s%s%s, so runs get the weaker resource limits",
                  left.memory_bytes ? " --memory" : "", left.pids ? " --pids" : "",
                  left.cpu_millis ? " --cpu" : "");
    bool ok = !limits_any(&left);
    add_check(checks, "limits", false, ok,
              ok ? "a control group can hold --memory, --pids and --cpu" : lack,
              "start Writ under `systemd-run --user --scope`; --cpu needs systemd 252 or later");
}

json_t *backend_diagnose(void)
{
    json_t *checks = json_array();
    check_namespaces(checks);
    check_landlock(checks);
    check_seccomp(checks);
    check_file_guard(checks);
    check_limits(checks);

    CLEANUP(string_free) char *usable = NULL;
    for (const struct backend *const *backend = backends; *backend; backend++) {
        if ((*backend)->preference == PREFER_NEVER)
            continue;
        struct error err;
        bool ok = backend_try(*backend, &err) == 0;
        CLEANUP(string_free) char *name = xasprintf("%s backend", (*backend)->name);
        add_check(checks, name, false, ok,
                  ok ? "a trial command ran, and could not reach a canary file" : err.message,
                  "see the checks above");
        if (ok && !usable && (*backend)->preference != PREFER_IF_ALONE)
            usable = xasprintf("%s%s", (*backend)->name,
                               (*backend)->preference == PREFER_IF_NAMED
                                   ? ", only for tokens that name it in a `sandbox:` right"
                                   : "");
    }
    add_check(checks, "sandbox", true, usable, usable ? usable : "no backend works here",
              "mend one of the backends above");
    return checks;
}
