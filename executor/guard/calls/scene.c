#include "executor/guard/calls/scene.h"

#include <errno.h>

int scene_find(struct scene *scene, const struct call *call, const struct operation *operation,
               size_t index, bool follows, struct spot *out)
{
    bool is_entry = operation->kind >= OPERATION_MKDIR && operation->kind <= OPERATION_LINK &&
                    (operation->kind != OPERATION_LINK || index > 0);
    struct spot_request request = {operation->directories[index], operation->paths[index], follows,
                                   .is_entry = is_entry, .resolve = operation->resolve};
    int result = spot_find(&scene->view, call, request, out);
    places_find(&scene->places, &scene->view, out);
    /* The kernel can work below a directory whose path is too long to tell. */
    return result == ENAMETOOLONG && operation->kind < OPERATION_TRUNCATE ? CALL_TO_KERNEL : result;
}

static bool is_commands_own(const struct spot *spot)
{
    return spot->place->kind >= PLACE_KERNEL && spot->place->kind <= PLACE_CACHE;
}

int scene_permit(struct scene *scene, struct file_change *change)
{
    bool removes_mount = change->kind == CHANGE_REMOVE && spot_is_mount(change->spot);
    if (is_commands_own(change->spot) && !(removes_mount && scene->overseer))
        return 0;
    if (scene->overseer)
        return scene->overseer->before(scene->overseer->context, change);
    return EACCES;
}

int scene_conclude(struct scene *scene, struct file_change *change, long result, int fd)
{
    int error = call_result(result);
    const struct overseer *overseer = scene->overseer;
    enum place_kind place = change->spot->place->kind;
    if (overseer && error && place >= PLACE_LAYER)
        overseer->failed(overseer->context);
    else if (overseer && place == PLACE_HOST)
        overseer->after(overseer->context, change, fd);
    return error;
}

mode_t scene_adopt_umask(const struct call *call)
{
    long found = call_read_fact(call, "status", "Umask", 8);
    mode_t mask = found < 0 ? 077 : (mode_t)found;
    umask(mask);
    return mask;
}
