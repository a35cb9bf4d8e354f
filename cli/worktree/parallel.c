#include "cli/worktree/parallel.h"

#include <sched.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/system/channel.h"
#include "base/system/unix_socket.h"

#define MAX_CHILDREN 16

struct parallel_work {
    const struct strings *names;
    json_t *(*step)(const void *context, const char *name);
    const void *context;
    size_t child_count;
};

/* It takes every child_count-th name, from `first`. */
static pid_t start_child(const struct parallel_work *mapping, size_t first, int *channel)
{
    struct error the_caller_does_it;
    CLEANUP(fd_close) int far_end = -1;
    pid_t child = unix_socket_pair(channel, &far_end, &the_caller_does_it) < 0 ? -1 : fork();
    if (child != 0)
        return child;
    fds_close_except(&far_end, 1);
    for (size_t i = first; i < mapping->names->count; i += mapping->child_count) {
        json_t *result = mapping->step(mapping->context, mapping->names->items[i]);
        if (!channel_send(far_end, "result", json_pack("{s:o?}", "result", result)))
            break;
    }
    _exit(0);
}

static json_t *collect(const struct parallel_work *mapping, size_t index, int *channel)
{
    struct error ignored;
    CLEANUP(message_done) struct message message = {0};
    if (*channel >= 0 && channel_receive(*channel, &message, &ignored) == 0)
        return json_incref(json_object_get(message.body, "result"));
    fd_close(channel);
    json_t *result = mapping->step(mapping->context, mapping->names->items[index]);
    return result ? result : json_null();
}

json_t *parallel_map(const struct strings *names,
                     json_t *(*step)(const void *context, const char *name), const void *context)
{
    cpu_set_t allowed;
    int processors = sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    /* One more than there are processors, since each waits for the disk and for sandboxes. */
    struct parallel_work mapping = {names, step, context,
                                    MIN(MIN((size_t)processors + 1, MAX_CHILDREN), names->count)};
    pid_t children[MAX_CHILDREN];
    int channels[MAX_CHILDREN];
    for (size_t i = 0; i < mapping.child_count; i++) {
        channels[i] = -1;
        children[i] = start_child(&mapping, i, &channels[i]);
    }
    json_t *results = json_array();
    for (size_t i = 0; i < names->count; i++)
        json_array_append_new(results, collect(&mapping, i, &channels[i % mapping.child_count]));
    for (size_t i = 0; i < mapping.child_count; i++) {
        fd_close(&channels[i]);
        if (children[i] > 0)
            waitpid(children[i], NULL, 0);
    }
    return results;
}
