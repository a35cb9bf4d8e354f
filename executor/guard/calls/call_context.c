#include "executor/guard/calls/call_context.h"

#include <errno.h>

int call_context_find(struct call_context *call_context, const struct system_call *call,
                      const struct operation *operation, size_t index, bool follows,
                      struct location *out)
{
    bool is_entry = operation->kind >= OPERATION_MKDIR && operation->kind <= OPERATION_LINK &&
                    (operation->kind != OPERATION_LINK || index > 0);
    struct location_request request = {operation->directories[index], operation->paths[index],
                                       follows, .is_entry = is_entry,
                                       .resolve = operation->resolve};
    int result = location_find(&call_context->view, call, request, out);
    places_find(&call_context->places, &call_context->view, out);
    /* The kernel can work below a directory whose path is too long to tell. */
    return result == ENAMETOOLONG && operation->kind < OPERATION_TRUNCATE ? CALL_TO_KERNEL : result;
}

static bool is_commands_own(const struct location *location)
{
    return location->place->kind >= PLACE_KERNEL && location->place->kind <= PLACE_CACHE;
}

int call_context_permit(struct call_context *call_context, struct file_change *change)
{
    bool removes_mount = change->kind == CHANGE_REMOVE && location_is_mount(change->location);
    if (is_commands_own(change->location) && !(removes_mount && call_context->change_judge))
        return 0;
    if (call_context->change_judge)
        return call_context->change_judge->before(call_context->change_judge->context, change);
    return EACCES;
}

int call_context_conclude(struct call_context *call_context, struct file_change *change,
                          long result, int fd)
{
    int error = call_result(result);
    const struct change_judge *change_judge = call_context->change_judge;
    enum place_kind place = change->location->place->kind;
    if (change_judge && error && place >= PLACE_LAYER)
        change_judge->failed(change_judge->context);
    else if (change_judge && place == PLACE_HOST)
        change_judge->after(change_judge->context, change, fd);
    return error;
}

mode_t call_context_adopt_umask(const struct system_call *call)
{
    long found = call_read_fact(call, "status", "Umask", 8);
    mode_t mask = found < 0 ? 077 : (mode_t)found;
    umask(mask);
    return mask;
}
