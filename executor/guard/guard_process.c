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
#include "executor/backends/trap.h"
#include "executor/guard/calls/listener.h"
#include "executor/guard/calls/privilege.h"
#include "executor/workspace/private_layer.h"

#define FIRST_PRUNING 256

/* The calls that egress has been given, and may not have answered. */
struct passed {
    const struct guard_process *process;
    struct scene *scene;
    uint64_t *ids;
    size_t count;
    size_t prune_at;
};

static void remember(struct passed *passed, const struct call *call)
{
    if (passed->count >= passed->prune_at) {
        size_t waiting = 0;
        for (size_t i = 0; i < passed->count; i++)
            if (call_still_waits(&(struct call){call->trap, .id = passed->ids[i]}))
                passed->ids[waiting++] = passed->ids[i];
        passed->count = waiting;
        passed->prune_at = 2 * waiting + FIRST_PRUNING;
    }
    *APPEND(passed->ids, passed->count) = call->id;
}

/* Without egress, the command has its own loopback and nothing else. */
static int keep_inside(const struct call *call, const struct trapped *trapped)
{
    int aside = trapped->is_walled ? call_step_aside(call) : 0;
    if (aside != 0)
        return aside;
    return trap_let_through(call->trap, trapped, true) ? CALL_ANSWERED : EINTR;
}

static int on_socket_call(void *context, const struct call *call)
{
    struct passed *passed = context;
    bool is_walled = passed->process->walls_sockets && call->number == SYS_connect;
    int result = 0;
    if (is_walled && named_sockets_connect(passed->scene, call, &result))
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

static void add_overlays(struct places *places, const struct grafts *grafts)
{
    for (const struct graft *graft = grafts->items; graft < grafts->items + grafts->count;
         graft++) {
        if (graft->mount < 0)
            continue;
        *APPEND(places->overlays, places->overlay_count) =
            (struct overlaid){graft->device, graft->is_cache ? PLACE_CACHE : PLACE_OVERLAY};
        /* The home around it may be left to the kernel. */
        if (graft->is_cache)
            places_add(places, PLACE_CACHE, graft->path, NULL);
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
    struct scene scene = {
        .view.root = sandbox->root,
        .mounts = sandbox->mounts,
        .channel = process->channel,
        .overseer = process->overseer,
        .on_other_call = on_socket_call,
        .context = &(struct passed){process, .scene = &scene},
        .deputy = process->connections,
        .on_hang_up = fail_passed,
    };
    CLEANUP(string_free) char *layer = private_layer_directory(process->state);
    places_add_mounts(&scene.places, process->manifest, layer);
    add_overlays(&scene.places, process->grafts);
    listener_serve(&scene, sandbox->trap, 0);
    if (!process->overseer)
        channel_send(process->channel, "done", NULL);
    _exit(0);
}
