#include "executor/backends/landlock/reads.h"

#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/file.h"
#include "executor/guard/calls/opens.h"

static const char *cover_of(const struct view *view, const char *path)
{
    const struct mount *cover = manifest_find(&view->covers, view->covers.mount_count, path);
    return cover && strcmp(cover->path, path) == 0 ? cover->source : NULL;
}

static int reopen(const struct system_call *call, const struct operation *operation,
                  const struct location *location)
{
    struct stat status;
    CLEANUP(fd_close) int file = location_open(location);
    if (fstat(file, &status) < 0 || location_is_in_proc(location) ||
        !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) || S_ISFIFO(status.st_mode)))
        return CALL_TO_KERNEL;
    return opens_reopen(call, operation, file);
}

int reads_handle(const struct warden *warden, const struct system_call *call,
                 const struct operation *operation, const struct location *location, int error)
{
    const struct view *view = warden->view;
    if (error || location->parent < 0)
        return location->moved ? error : CALL_TO_KERNEL;

    if (location->ends_in_slash && !S_ISDIR(location->status.stx_mode))
        return ENOTDIR;
    if (S_ISSOCK(location->status.stx_mode))
        return ENXIO;

    const char *source = cover_of(view, location->path);
    if (!source) {
        bool needs_warden = location->moved ? view_access(&view->host, location->path) > ACCESS_NONE
                                            : view_needs_warden(view, location->path, ACCESS_READ);
        return needs_warden ? reopen(call, operation, location) : CALL_TO_KERNEL;
    }

    /* A seed's lies where the command can put a link, and where ours leads back to the original. */
    CLEANUP(location_done) struct location cover = LOCATION_INIT;
    error = location_find(&warden->call_context.view, call,
                          (struct location_request){AT_FDCWD, source, .follows = true}, &cover);
    if (error || !cover.exists)
        return error ? error : ENOENT;
    bool is_original = strcmp(cover.path, location->path) == 0;
    return is_original || view_access(&view->host, cover.path) > ACCESS_NONE
               ? reopen(call, operation, &cover)
               : EACCES;
}
