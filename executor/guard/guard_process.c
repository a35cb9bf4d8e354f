#include "executor/guard/guard_process.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/system/channel.h"
#include "executor/guard/calls/listener.h"
#include "executor/guard/calls/privilege.h"
#include "executor/guard/calls/trap.h"
#include "executor/workspace/layer/private_layer.h"

#define FIRST_PRUNING 256

/* The calls that egress has been given, and may not have answered. */
struct passed {
    const struct guard_process *process;
    struct call_context *call_context;
    uint64_t *ids;
    size_t count;
    size_t prune_at;
};

static void remember(struct passed *passed, const struct system_call *call)
{
    if (passed->count >= passed->prune_at) {
        size_t waiting = 0;
        for (size_t i = 0; i < passed->count; i++)
            if (call_still_waits(&(struct system_call){call->trap, .id = passed->ids[i]}))
                passed->ids[waiting++] = passed->ids[i];
        passed->count = waiting;
        passed->prune_at = 2 * waiting + FIRST_PRUNING;
    }
    *APPEND(passed->ids, passed->count) = call->id;
}

/* Without egress, the command has its own loopback and nothing else. */
static int keep_inside(const struct system_call *call, const struct trapped *trapped)
{
    int aside = trapped->is_walled ? call_step_aside(call) : 0;
    if (aside != 0)
        return aside;
    return trap_let_through(call->trap, trapped, true) ? CALL_ANSWERED : EINTR;
}

static int on_socket_call(void *context, const struct system_call *call)
{
    struct passed *passed = context;
    bool is_walled = passed->process->walls_sockets && call->number == SYS_connect;
    int result = 0;
    if (is_walled && named_sockets_connect(passed->call_context, call, &result))
        return result;

    struct trapped trapped = trap_describe(call->id, call->thread, call->number, call->arguments);
    trapped.is_walled = is_walled;
    if (send(passed->process->connections, &trapped, sizeof(trapped), MSG_NOSIGNAL) < 0)
        return errno == EAGAIN ? EAGAIN : keep_inside(call, &trapped);
    remember(passed, call);
    return CALL_ANSWERED;
}

static void fail_passed(void *context)
{
    const struct passed *passed = context;
    for (size_t i = 0; i < passed->count; i++)
        trap_answer(passed->process->sandbox->trap, passed->ids[i], ENETUNREACH);
}

static void add_overlays(struct places *places, const struct overlay_mounts *overlay_mounts)
{
    for (const struct overlay_mount *overlay_mount = overlay_mounts->items;
         overlay_mount < overlay_mounts->items + overlay_mounts->count; overlay_mount++) {
        if (overlay_mount->mount < 0)
            continue;
        *APPEND(places->overlays, places->overlay_count) = (struct overlaid){
            overlay_mount->device, overlay_mount->is_cache ? PLACE_CACHE : PLACE_OVERLAY};
        /* The home around it may be left to the kernel. */
        if (overlay_mount->is_cache)
            places_add(places, PLACE_CACHE, overlay_mount->path, NULL);
    }
}

void guard_process_main(const struct guard_process *process)
{
    const struct sandbox *sandbox = process->sandbox;
    int kept[] = {sandbox->trap, sandbox->root, sandbox->mounts, process->channel,
                  process->connections};
    fds_close_except(kept, COUNT(kept));
    prctl(PR_SET_NAME, "file-guard");
    if (!privilege_drop(true))
        _exit(1);

    setsockopt(process->connections, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 1},
               sizeof(struct timeval));
    struct call_context call_context = {
        .view.root = sandbox->root,
        .mounts = sandbox->mounts,
        .channel = process->channel,
        .change_judge = process->change_judge,
        .on_other_call = on_socket_call,
        .context = &(struct passed){process, .call_context = &call_context},
        .deputy = process->connections,
        .on_hang_up = fail_passed,
    };
    CLEANUP(string_free) char *layer = private_layer_directory(process->state);
    places_add_mounts(&call_context.places, process->manifest, layer);
    add_overlays(&call_context.places, process->overlay_mounts);
    listener_serve(&call_context, sandbox->trap, 0);
    if (!process->change_judge)
        channel_send(process->channel, "done", NULL);
    _exit(0);
}
