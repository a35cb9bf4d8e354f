#include "executor/backends/obstacles.h"

#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

#define INSTALLER "install-apparmor.sh"

static bool file_starts_with(const char *path, const char *start)
{
    struct error ignored;
    CLEANUP(buf_done) struct buf text = {0};
    return file_read(path, 4096, &text, &ignored) == 0 && text_starts_with(buf_text(&text), start);
}

/* The installer is beside an installed `writ`, or in the source tree that it was built in. */
static char *apparmor_remedy(void)
{
    CLEANUP(string_free) char *program = realpath("/proc/self/exe", NULL);
    CLEANUP(string_free) char *directory = path_parent(program ? program : "/");
    struct buf remedy = {0};
    buf_add_text(&remedy, "AppArmor withholds user namespaces; run: sudo ");
    for (const char *const *place = LIST("../share/writ/", "../deploy/"); program && *place;
         place++) {
        CLEANUP(string_free) char *path = xconcat(directory, "/", *place, INSTALLER);
        CLEANUP(string_free) char *installer = realpath(path, NULL);
        if (installer) {
            text_shell_quote(&remedy, installer);
            buf_add_char(&remedy, ' ');
            text_shell_quote(&remedy, program);
            return buf_take(&remedy);
        }
    }
    buf_add_text(&remedy, "make install, in Writ's source, and use that copy");
    return buf_take(&remedy);
}

/* NULL if none of the usual ones is there. */
static char *find_remedy(void)
{
    if (file_starts_with("/proc/sys/user/max_user_namespaces", "0"))
        return xstrdup("user namespaces are switched off; run: "
                       "sudo sysctl -w user.max_user_namespaces=15000");
    if (file_starts_with("/proc/sys/kernel/unprivileged_userns_clone", "0"))
        return xstrdup("user namespaces are for root alone; run: "
                       "sudo sysctl -w kernel.unprivileged_userns_clone=1");
    if (file_starts_with("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1") &&
        !file_starts_with("/proc/self/attr/apparmor/current", "writ"))
        return apparmor_remedy();
    if (prctl(PR_GET_SECCOMP) > 0)
        return xstrdup("a container or another sandbox filters system calls here; for Docker, pass "
                       "--security-opt seccomp=unconfined --security-opt apparmor=unconfined "
                       "--security-opt systempaths=unconfined");
    return NULL;
}

bool obstacles_exist(void)
{
    CLEANUP(string_free) char *remedy = find_remedy();
    return remedy != NULL;
}

char *obstacles_remedy(void)
{
    char *remedy = find_remedy();
    return remedy ? remedy
                  : xstrdup("the kernel must allow unprivileged user namespaces; see the limits in "
                            "/proc/sys/user, and do not run in a chroot");
}
