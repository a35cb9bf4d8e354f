#include "base/home.h"

#include <pwd.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"

int home_of_user(char **out, struct error *err)
{
    const char *home = getenv("HOME");
    if (!home || home[0] != '/') {
        const struct passwd *account = getpwuid(getuid());
        home = account ? account->pw_dir : NULL;
    }
    if (!home || home[0] != '/')
        return error_set(err, ERR_USAGE, "no home directory; set HOME to an absolute path");
    char *real = realpath(home, NULL);
    *out = real ? real : path_normalize(home);
    return 0;
}

int home_of_writ(char **out, struct error *err)
{
    const char *chosen = getenv("WRIT_HOME");
    const char *state = getenv("XDG_STATE_HOME");
    CLEANUP(string_free) char *base = NULL;
    if (chosen && chosen[0] == '/') {
        *out = xstrdup(chosen);
    } else if (chosen && chosen[0]) {
        if (file_real_path(".", &base, err) < 0)
            return -1;
        *out = path_join(base, chosen);
    } else if (state && state[0] == '/') {
        *out = path_join(state, "writ");
    } else {
        if (home_of_user(&base, err) < 0)
            return -1;
        *out = path_join(base, ".local/state/writ");
    }
    return 0;
}

int home_of_writ_prepare(char **out, struct error *err)
{
    CLEANUP(string_free) char *path = NULL;
    if (home_of_writ(&path, err) < 0 || directory_make(path, err) < 0)
        return -1;
    struct stat status;
    if (stat(path, &status) < 0)
        return error_errno(err, "cannot open %s", path);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return error_set(err, ERR_USAGE, "%s is not a directory of yours; set WRIT_HOME to one",
                         path);
    if ((status.st_mode & 077) && chmod(path, 0700) < 0)
        return error_errno(err, "cannot make %s private", path);
    return file_real_path(path, out, err);
}

const char *setting_of(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}
