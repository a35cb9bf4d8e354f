#include "server/confinement/confinement.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/system/landlock_abi.h"
#include "server/confinement/calls.h"
#include "server/confinement/files.h"
#include "server/server.h"

/* EPERM is what a container's or a service's own filter answers. */
static bool means_not_offered(int number)
{
    return number == ENOSYS || number == EOPNOTSUPP || number == EINVAL || number == EPERM;
}

static int enter_landlock(struct confinement *confinement, const struct server *server,
                          struct error *err)
{
    if (landlock_abi() < 0 && means_not_offered(errno)) {
        confinement->landlock_errno = errno;
        return 0;
    }
    if (files_restrict(server, err) < 0)
        return -1;
    confinement->landlock = true;
    return 0;
}

static int enter_seccomp(struct confinement *confinement, struct error *err)
{
    confinement->seccomp = calls_restrict() == 0;
    if (confinement->seccomp)
        return 0;
    if (!means_not_offered(errno))
        return error_errno(err, "cannot install the seccomp filter");
    confinement->seccomp_errno = errno;
    return 0;
}

static int enter(struct confinement *confinement, const struct server *server, struct error *err)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_errno(err, "cannot give up new privileges");
    return enter_landlock(confinement, server, err) < 0 ? -1 : enter_seccomp(confinement, err);
}

int confinement_enter(struct confinement *confinement, const struct server *server,
                      struct error *err)
{
    if (!confinement->settled && !server->options.unconfined && enter(confinement, server, err) < 0)
        return error_wrap(err, "cannot confine the server (--unconfined goes without)");
    confinement->settled = true;
    return 0;
}

void confinement_log(const struct confinement *confinement)
{
    if (confinement->landlock_errno)
        log_line("this system does not offer Landlock (%s), so the server can reach every file "
                 "that its user can",
                 strerror(confinement->landlock_errno));
    if (confinement->seccomp_errno)
        log_line("this system does not offer seccomp (%s), so the server can make any system call",
                 strerror(confinement->seccomp_errno));
}

json_t *confinement_to_json(const struct confinement *confinement)
{
    CLEANUP(strings_done) struct strings names = {0};
    if (confinement->landlock)
        strings_add(&names, "landlock");
    if (confinement->seccomp)
        strings_add(&names, "seccomp");
    return json_from_strings(&names);
}
