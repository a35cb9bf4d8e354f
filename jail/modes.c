/* Where the backends differ: who makes the namespaces and the mounts, if anybody does. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "jail/descendants.h"
#include "jail/jail.h"
#include "jail/seccomp.h"
#include "jail/shared/mount_api.h"
#include "jail/shared/process.h"

static int refuse_step(struct jail *jail, const struct step *step, struct error *err)
{
    return error_set(err, ERR_INTERNAL, "the jail's mode \"%s\" cannot take the step for %s",
                     jail->mode->name, step->path);
}

/* Anywhere but in a pid namespace or a Landlock domain, this reaches all the user's processes. */
static void signal_everybody(int signal_number)
{
    kill(-1, signal_number);
}

static int open_namespaces(struct jail *jail, struct error *err)
{
    if (getpid() != 1)
        return error_set(err, ERR_INTERNAL, "the jail is not the first process of a pid namespace");
    jail->network = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    if (jail->network < 0)
        return error_errno(err, "cannot open the sandbox's network");
    jail->mount_namespace = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    /* The command must not get at the channel, or at our capabilities, through /proc/1. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0)
        return error_errno(err, "cannot protect the sandbox's first process");
    return 0;
}

static int open_root(struct jail *jail, struct error *err)
{
    jail->root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    return jail->root < 0 ? error_errno(err, "cannot open the sandbox's root") : 0;
}

/* For a mode that has called seccomp_begin already. */
static int confine_rest(const struct jail *jail, struct error *err)
{
    if (process_drop_capabilities(err) < 0 ||
        (jail->rules >= 0 && landlock_enforce(jail->rules, err) < 0) ||
        seccomp_limit_sockets(jail->manifest.unix_sockets, err) < 0)
        return -1;
    return seccomp_complete(err);
}

static int confine(const struct jail *jail, struct error *err)
{
    return confine_rest(jail, err) < 0 ? -1 : seccomp_begin(err);
}

/* "native" and "joined": we start in new user and pid namespaces, and make the rest. */

static int begin_building(struct jail *jail, bool new_network, struct error *err)
{
    if (landlock_open(&jail->rules, err) < 0)
        return -1;
    jail->stage = JAIL_STAGE_NAMESPACES;
    if (process_unshare(new_network, err) < 0 || open_namespaces(jail, err) < 0 ||
        mounts_begin(&jail->mounts, jail->rules, err) < 0)
        return -1;
    jail->stage = JAIL_STAGE_OTHER;
    return seccomp_begin(err);
}

static int begin_native(struct jail *jail, struct error *err)
{
    return begin_building(jail, true, err);
}

static int begin_joined(struct jail *jail, struct error *err)
{
    return begin_building(jail, false, err);
}

static int apply_mount(struct jail *jail, const struct step *step, struct error *err)
{
    return mounts_apply(&jail->mounts, step, err);
}

static int finish_mounts(struct jail *jail, struct error *err)
{
    return mounts_finish(&jail->mounts, jail->manifest.scratch_bytes, err) < 0
               ? -1
               : open_root(jail, err);
}

/* "contained": bwrap or an engine has made it all. We add Landlock where the kernel has it. */

static int begin_contained(struct jail *jail, struct error *err)
{
    if (open_namespaces(jail, err) < 0)
        return -1;
    struct jail_message ready = {JAIL_READY, .present = 1, .fds = {jail->network}};
    ready.now_ms = clock_steady_ms();
    if (!jail_send(JAIL_CHANNEL_FD, &ready)) {
        jail->has_own_kernel = true;
        ready.present = 0;
        jail_send(JAIL_CHANNEL_FD, &ready);
    }
    int abi = 0;
    return landlock_probe(&abi, err) < 0 ? 0 : landlock_open(&jail->rules, err);
}

static bool is_as_expected(const struct step *step)
{
    struct stat status;
    struct statvfs mount;
    CLEANUP(fd_close) int fd = open_without_links(AT_FDCWD, step->path);
    if (fd < 0 || fstat(fd, &status) < 0 || S_ISLNK(status.st_mode))
        return false;
    CLEANUP(string_free) char *identity = file_identity(&status);
    if ((strcmp(identity, step->source) == 0) != (step->kind == STEP_EXPECT_FILE))
        return false;
    /* If a mount has landed elsewhere, the one around it shows the same file, but writable. */
    return !step->read_only || (fstatvfs(fd, &mount) == 0 && mount.f_flag & ST_RDONLY);
}

/* An image may have links on the way to a mount, and nothing else is running yet to change them. */
static int allow_through_links(int rules, const struct step *step, struct error *err)
{
    CLEANUP(fd_close) int fd = open(step->path, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? 0
                               : error_errno(err, "cannot open %s in the container", step->path);
    return landlock_allow(rules, fd, step->access, err);
}

static int apply_contained(struct jail *jail, const struct step *step, struct error *err)
{
    if (step->kind == STEP_ALLOW)
        return jail->rules < 0 ? 0 : allow_through_links(jail->rules, step, err);
    if (step->kind != STEP_EXPECT_FILE && step->kind != STEP_EXPECT_COVER)
        return refuse_step(jail, step, err);
    if (!is_as_expected(step))
        return error_set(err, ERR_SYSTEM, "%s changed while the sandbox was being made; try again",
                         step->path);
    return 0;
}

/* "landlock": no namespaces. Our own domain only keeps our signals from the warden above us. */

static int begin_landlock(struct jail *jail, struct error *err)
{
    jail->warden = JAIL_WARDEN_FD;
    if (fcntl(jail->warden, F_SETFD, FD_CLOEXEC) < 0)
        return error_errno(err, "the jail has no channel to the warden");
    CLEANUP(fd_close) int own_rules = -1;
    if (landlock_open(&own_rules, err) < 0 ||
        landlock_allow_path(own_rules, "/", LANDLOCK_SHARE, err) < 0 ||
        process_enter_domain(own_rules, err) < 0)
        return -1;
    return landlock_open_on_host(&jail->rules, err);
}

static int apply_landlock(struct jail *jail, const struct step *step, struct error *err)
{
    if (step->kind != STEP_ALLOW)
        return refuse_step(jail, step, err);
    return landlock_allow_path(jail->rules, step->path, step->access, err);
}

/* No step allows /dev/pts, which holds the user's other terminals. */
static int confine_on_host(const struct jail *jail, struct error *err)
{
    if (jail->terminal >= 0 &&
        landlock_allow(jail->rules, jail->terminal, LANDLOCK_DEVICE, err) < 0)
        return -1;
    return confine(jail, err);
}

/* "none": we only adopt orphans, so that the tree can be ended. */

static int begin_none(struct jail *jail, struct error *err)
{
    (void)jail;
    return prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ? error_errno(err, "cannot adopt orphans") : 0;
}

static const struct jail_mode modes[] = {
    {"native", begin_native, apply_mount, finish_mounts, confine_rest, signal_everybody},
    {"joined", begin_joined, apply_mount, finish_mounts, confine_rest, signal_everybody},
    {"contained", begin_contained, apply_contained, open_root, confine, signal_everybody},
    {"landlock", begin_landlock, apply_landlock, NULL, confine_on_host, signal_everybody},
    {"none", begin_none, refuse_step, NULL, NULL, descendants_signal},
};

const struct jail_mode *mode_named(const char *name)
{
    for (size_t i = 0; i < COUNT(modes); i++)
        if (strcmp(modes[i].name, name) == 0)
            return &modes[i];
    return NULL;
}
