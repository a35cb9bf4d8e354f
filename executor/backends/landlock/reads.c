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

static int reopen(const struct call *call, const struct operation *operation,
                  const struct spot *spot)
{
    struct stat status;
    CLEANUP(fd_close) int file = spot_open(spot);
    if (fstat(file, &status) < 0 || spot_is_in_proc(spot) ||
        !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) || S_ISFIFO(status.st_mode)))
        return CALL_TO_KERNEL;
    return opens_reopen(call, operation, file);
}

int reads_handle(const struct warden *warden, const struct call *call,
                 const struct operation *operation, const struct spot *spot, int error)
{
    const struct view *view = warden->view;
    if (error || spot->parent < 0)
        return spot->moved ? error : CALL_TO_KERNEL;

    if (spot->ends_in_slash && !S_ISDIR(spot->status.stx_mode))
        return ENOTDIR;
    if (S_ISSOCK(spot->status.stx_mode))
        return ENXIO;

    const char *source = cover_of(view, spot->path);
    if (!source) {
        bool needs_warden = spot->moved ? view_access(&view->host, spot->path) > ACCESS_NONE
                                        : view_needs_warden(view, spot->path, ACCESS_READ);
        return needs_warden ? reopen(call, operation, spot) : CALL_TO_KERNEL;
    }

    /* A seed's lies where the command can put a link, and where ours leads back to the original. */
    CLEANUP(spot_done) struct spot cover = SPOT_INIT;
    error = spot_find(&warden->scene.view, call,
                      (struct spot_request){AT_FDCWD, source, .follows = true}, &cover);
    if (error || !cover.exists)
        return error ? error : ENOENT;
    bool is_original = strcmp(cover.path, spot->path) == 0;
    return is_original || view_access(&view->host, cover.path) > ACCESS_NONE
               ? reopen(call, operation, &cover)
               : EACCES;
}
