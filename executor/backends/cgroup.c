#include "executor/backends/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "jail/shared/process.h"

#define MOUNT "/sys/fs/cgroup"
#define PREFIX "writ-run-"
#define INNER "command"
#define SETTING_MAX_BYTES 65536

/* The kernel's default, which is left as it is. */
#define CPU_PERIOD_US 100000

/* An empty group of ours that is this old was left by a crash. */
#define ABANDONED_S 600

static bool set_text(const char *group, const char *name, const char *text)
{
    CLEANUP(string_free) char *path = path_join(group, name);
    CLEANUP(fd_close) int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, text, strlen(text)) > 0;
}

static bool set(const char *group, const char *name, int64_t value)
{
    CLEANUP(string_free) char *text = xasprintf("%" PRId64, value);
    return set_text(group, name, text);
}

/* The second setting keeps memory from spilling into swap, where the kernel counts that. */
static bool bound_memory(const char *group, int64_t bytes)
{
    if (!set(group, "memory.max", bytes) && !set(group, "memory.limit_in_bytes", bytes))
        return false;
    if (!set(group, "memory.swap.max", 0))
        set(group, "memory.memsw.limit_in_bytes", bytes);
    return true;
}

/* Init is in the group too. */
static bool bound_pids(const char *group, int64_t pids)
{
    return set(group, "pids.max", pids + 1);
}

static bool bound_cpu(const char *group, int64_t millis)
{
    int64_t quota_us = millis * (CPU_PERIOD_US / LIMITS_MILLIS_A_CPU);
    return set(group, "cpu.max", quota_us) || set(group, "cpu.cfs_quota_us", quota_us);
}

static bool has_word(struct span list, char separator, const char *word)
{
    for (struct span item; span_next(&list, separator, &item);)
        if (span_equals(span_trim(item), word))
            return true;
    return false;
}

/* The directory of our own group in the hierarchy that has the controller, or NULL. */
static char *find_own(struct span membership, const char *controller, bool *is_v2)
{
    CLEANUP(string_free) char *unified = NULL;
    *is_v2 = false;
    for (struct span line, number, controllers; span_next(&membership, '\n', &line);) {
        if (!span_next(&line, ':', &number) || !span_next(&line, ':', &controllers))
            continue;
        if (has_word(controllers, ',', controller))
            return xasprintf(MOUNT "/%s%.*s", controller, (int)line.len, line.data);
        if (controllers.len == 0 && !unified)
            unified = xasprintf(MOUNT "%.*s", (int)line.len, line.data);
    }
    *is_v2 = true;
    return TAKE(unified);
}

/* Takes a run's group, or the inner one that it has with v2. */
static void remove_group(const char *group)
{
    CLEANUP(string_free)
    char *outer = strcmp(path_name(group), INNER) == 0 ? path_parent(group) : xstrdup(group);
    CLEANUP(string_free) char *inner = path_join(outer, INNER);
    rmdir(inner);
    rmdir(outer);
}

static void remove_abandoned(const char *parent)
{
    struct error ignored;
    CLEANUP(strings_done) struct strings names = {0};
    if (directory_list(parent, &names, &ignored) < 0)
        return;
    for (size_t i = 0; i < names.count; i++) {
        struct stat status;
        CLEANUP(string_free) char *path = path_join(parent, names.items[i]);
        if (text_starts_with(names.items[i], PREFIX) && stat(path, &status) == 0 &&
            status.st_mtime < clock_now_s() - ABANDONED_S)
            remove_group(path);
    }
}

static bool make_group(const char *parent, const char *group)
{
    CLEANUP(string_free) char *members = path_join(parent, "cgroup.procs");
    if (access(members, W_OK) < 0 || mkdir(group, 0755) < 0)
        return false;
    remove_abandoned(parent);
    return true;
}

/* With v1 the run's group goes below our own. */
static char *provide_v1(const char *own, const char *run_id, const struct strings *made)
{
    CLEANUP(string_free) char *group = xasprintf("%s/" PREFIX "%s", own, run_id);
    return strings_contain(made, group) || make_group(own, group) ? TAKE(group) : NULL;
}

/* The run leaves the caller's group, and must not leave its limits behind. */
static void copy_limits(const char *own, const char *group)
{
    static const char *const names[] = {"memory.max", "memory.high", "memory.swap.max", "pids.max",
                                        "cpu.max"};
    for (size_t i = 0; i < COUNT(names); i++) {
        struct error missing;
        CLEANUP(string_free) char *path = path_join(own, names[i]);
        CLEANUP(buf_done) struct buf text = {0};
        if (file_read(path, SETTING_MAX_BYTES, &text, &missing) == 0)
            set_text(group, names[i], buf_text(&text));
    }
}

/*
 * With v2 a group that holds processes cannot pass controllers on, so the run's goes beside our
 * own, and the parent is made to pass this one on: systemd does that only for those that its units
 * use. The command goes in an inner group. While the outer one passes the controller on to that,
 * the kernel refuses to take it from the parent, which systemd tries whenever it reloads.
 */
static char *provide_v2(const char *own, const char *run_id, const char *controller,
                        const struct strings *made)
{
    CLEANUP(string_free) char *parent = path_parent(own);
    CLEANUP(string_free) char *outer = xasprintf("%s/" PREFIX "%s", parent, run_id);
    CLEANUP(string_free) char *inner = path_join(outer, INNER);
    CLEANUP(string_free) char *enable = xasprintf("+%s", controller);
    if (!strings_contain(made, inner)) {
        if (!make_group(parent, outer))
            return NULL;
        copy_limits(own, outer);
        mkdir(inner, 0755);
    }
    /*
     * The top group is its own parent, and with us in it a change would spoil it for other groups.
     * If the controller does not arrive, the inner group lacks the setting, which the caller finds.
     */
    if (strcmp(own, MOUNT "/") != 0)
        set_text(parent, "cgroup.subtree_control", enable);
    set_text(outer, "cgroup.subtree_control", enable);
    return TAKE(inner);
}

void cgroups_make(const char *run_id, struct limits *limits, struct strings *out)
{
    const struct {
        const char *name;
        int64_t *value;
        bool (*bound)(const char *group, int64_t value);
    } controllers[] = {
        {"memory", &limits->memory_bytes, bound_memory},
        {"pids", &limits->pids, bound_pids},
        {"cpu", &limits->cpu_millis, bound_cpu},
    };
    struct error ignored;
    CLEANUP(buf_done) struct buf membership = {0};
    if (file_read("/proc/self/cgroup", SETTING_MAX_BYTES, &membership, &ignored) < 0)
        return;
    bool holds_any = false;
    for (size_t i = 0; i < COUNT(controllers); i++) {
        bool is_v2;
        const char *name = controllers[i].name;
        CLEANUP(string_free) char *own = find_own(buf_span(&membership), name, &is_v2);
        if (*controllers[i].value == 0 || !own)
            continue;
        CLEANUP(string_free)
        char *group = is_v2 ? provide_v2(own, run_id, name, out) : provide_v1(own, run_id, out);
        if (group && !strings_contain(out, group))
            strings_add(out, group);
        if (group && controllers[i].bound(group, *controllers[i].value)) {
            *controllers[i].value = 0;
            holds_any = true;
        }
    }
    if (!holds_any)
        cgroups_remove(out);
}

void cgroups_add_to(struct manifest *manifest, const struct strings *groups)
{
    strings_add_all(&manifest->cgroups, groups);
    bool is_writable = false;
    for (size_t i = 0; i < manifest->mount_count; i++) {
        const struct mount *mount = &manifest->mounts[i];
        is_writable |= mount->kind == MOUNT_WRITE &&
                       (path_below(mount->path, MOUNT) || path_below(MOUNT, mount->path));
    }
    if (is_writable && groups->count > 0)
        manifest_add(manifest, MOUNT_FRAME, MOUNT, NULL);
}

int cgroups_join_uncounted(const struct strings *groups, struct error *err)
{
    for (size_t i = 0; i < groups->count; i++) {
        CLEANUP(string_free) char *path = path_join(groups->items[i], "pids.max");
        CLEANUP(buf_done) struct buf text = {0};
        int64_t pids = 0;
        if (file_read(path, SETTING_MAX_BYTES, &text, err) == 0 &&
            text_to_number(span_trim(buf_span(&text)), INT32_MAX, &pids))
            set(groups->items[i], "pids.max", pids + 1);
    }
    return process_join_cgroups(groups, err);
}

int64_t cgroups_count_memory_kills(const struct strings *groups)
{
    static const char *const counters[] = {"memory.events", "memory.oom_control"};
    CLEANUP(buf_done) struct buf text = {0};
    for (size_t i = 0; i < groups->count * COUNT(counters); i++) {
        struct error missing;
        CLEANUP(string_free)
        char *path = path_join(groups->items[i / COUNT(counters)], counters[i % COUNT(counters)]);
        if (file_read(path, SETTING_MAX_BYTES, &text, &missing) < 0)
            continue;
        const char *line = strstr(buf_text(&text), "\noom_kill ");
        return line ? strtoll(line + strlen("\noom_kill "), NULL, 10) : 0;
    }
    return 0;
}

void cgroups_remove(struct strings *groups)
{
    for (size_t i = 0; i < groups->count; i++)
        remove_group(groups->items[i]);
    strings_done(groups);
}
