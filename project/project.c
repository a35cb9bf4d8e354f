#include "project/project.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "project/trust.h"

int project_read(const char *checkout, struct buf *out, struct error *err)
{
    CLEANUP(string_free) char *path = path_join(checkout, PROJECT_FILE);
    CLEANUP(fd_close) int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR))
        return error_set(err, ERR_NOT_FOUND, "there is no %s", path);
    /* Even inside the checkout: a run may be able to write the target, and so drop a deny. */
    if (fd < 0 && errno == ELOOP)
        return error_set(err, ERR_USAGE, "%s is a symbolic link; put the file itself there", path);
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_errno(err, "cannot open %s", path);
    if (!S_ISREG(status.st_mode))
        return error_set(err, ERR_USAGE, "%s is not a regular file", path);
    return fd_read_all(fd, PROJECT_MAX_BYTES, out, err) < 0 ? error_wrap(err, "%s", path) : 0;
}

bool project_needs_trust(const struct project *project)
{
    return project->setup.command || project->check || project->share.count > 0 ||
           project->env.count > 0 || project->allow.count > 0 || project->ask.count > 0;
}

int project_load(const char *checkout, const char *writ_home, struct project *out,
                 struct error *err)
{
    CLEANUP(buf_done) struct buf text = {0};
    if (project_read(checkout, &text, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;

    CLEANUP(string_free) char *path = path_join(checkout, PROJECT_FILE);
    CLEANUP(project_done) struct project all = {0};
    if (project_parse(path, buf_span(&text), &all, err) < 0)
        return -1;
    all.trust = trust_of(checkout, writ_home, buf_span(&text));
    if (all.trust == PROJECT_TRUSTED) {
        *out = all;
        all = (struct project){0};
        return 0;
    }
    *out = (struct project){.trust = all.trust,
                            .withholds = project_needs_trust(&all),
                            .withholds_check = all.check != NULL};
    strings_add_all(&out->deny, &all.deny);
    return 0;
}

const char *project_trust_notice(const struct project *project)
{
    if (!project->withholds)
        return NULL;
    return project->trust == PROJECT_CHANGED ? PROJECT_FILE
               " has changed since it was trusted, so only its denies apply; "
               "review it with: writ trust"
                                             : PROJECT_FILE
               " is not trusted, so only its denies apply; review it with: writ trust";
}

void project_put_rights(const struct project *project, json_t *request)
{
    if (project->allow.count + project->ask.count + project->deny.count > 0)
        json_put(request, "project",
                 json_pack("{s:o, s:o, s:o}", "allow", json_from_strings(&project->allow), "ask",
                           json_from_strings(&project->ask), "deny",
                           json_from_strings(&project->deny)));
}

void project_done(struct project *project)
{
    string_free(&project->setup.command);
    strings_done(&project->setup.allow);
    strings_done(&project->setup.inputs);
    string_free(&project->check);
    strings_done(&project->share);
    strings_done(&project->env);
    strings_done(&project->allow);
    strings_done(&project->ask);
    strings_done(&project->deny);
    *project = (struct project){0};
}
