#include "executor/backends/spare.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "base/file.h"

/*
 * A brief's numbers are JSON. Its texts, which JSON is slow to carry, come in a memory file: each a
 * tag, its bytes and a NUL. A mount is its source and then its path, tagged with its kind.
 */
enum {
    TAG_ARGUMENT = 'a',
    TAG_CGROUP = 'c',
    TAG_DIRECTORY = 'd',
    TAG_VARIABLE = 'v',
    TAG_SOURCE = 's',
    TAG_FIRST_KIND = 'A',
};

struct spare *spare_start(const struct backend *backend, const int stdio[3])
{
    if (!backend->start_spare)
        return NULL;
    CLEANUP(spare_free) struct spare *spare = xcalloc(1, sizeof(*spare));
    *spare = (struct spare){0, -1, open("/proc/self/mounts", O_RDONLY | O_CLOEXEC), {0}};
    CLEANUP(fd_close) int far_end = -1;
    struct error ignored;
    if (spare->host_mounts < 0 || channel_open(&spare->channel, &far_end, &ignored) < 0)
        return NULL;
    spare->init = backend->start_spare(stdio, far_end);
    return spare->init > 0 ? TAKE(spare) : NULL;
}

void spare_move_aside(const struct spare *spare)
{
    cpu_set_t allowed;
    int ours = sched_getcpu();
    if (ours < 0 || sched_getaffinity(spare->init, sizeof(allowed), &allowed) < 0)
        return;
    cpu_set_t others = allowed;
    CPU_CLR((size_t)ours, &others);
    if (sched_setaffinity(spare->init, sizeof(others), &others) == 0)
        sched_setaffinity(spare->init, sizeof(allowed), &allowed);
}

static void put(struct buf *texts, int tag, const char *text)
{
    buf_add_char(texts, (char)tag);
    buf_add(texts, text, strlen(text) + 1);
}

static void put_all(struct buf *texts, int tag, const struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        put(texts, tag, list->items[i]);
}

static void put_mounts(struct buf *texts, const struct manifest *manifest, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        put(texts, TAG_SOURCE, manifest->mounts[i].source);
        put(texts, TAG_FIRST_KIND + (int)manifest->mounts[i].kind, manifest->mounts[i].path);
    }
}

static bool hand_over(const struct spare *spare, const char *type, struct span texts,
                      json_t *numbers)
{
    struct error ignored;
    CLEANUP(json_free) json_t *body = numbers;
    CLEANUP(fd_close) int file = memfd_create(type, MFD_CLOEXEC);
    return file >= 0 && fd_write_all(file, texts, &ignored) == 0 && lseek(file, 0, SEEK_SET) == 0 &&
           channel_send_fds(spare->channel, type, TAKE(body), &file, 1);
}

void spare_advance(struct spare *spare, const struct manifest *manifest, size_t count)
{
    put_mounts(&spare->advanced, manifest, count);
    if (!hand_over(spare, "advance", buf_span(&spare->advanced), NULL))
        buf_done(&spare->advanced);
}

bool spare_brief(const struct spare *spare, const struct sandbox_spec *spec)
{
    const struct manifest *manifest = spec->manifest;
    const struct span advanced = buf_span(&spare->advanced);
    CLEANUP(buf_wipe) struct buf texts = {0};
    put_mounts(&texts, manifest, manifest->mount_count);
    if (texts.len < advanced.len || memcmp(buf_text(&texts), advanced.data, advanced.len) != 0 ||
        poll(&(struct pollfd){spare->host_mounts, POLLPRI, 0}, 1, 0) != 0)
        return false;
    buf_consume(&texts, advanced.len);

    put_all(&texts, TAG_ARGUMENT, spec->command);
    put_all(&texts, TAG_CGROUP, &manifest->cgroups);
    put_all(&texts, TAG_VARIABLE, &manifest->environment);
    if (manifest->directory)
        put(&texts, TAG_DIRECTORY, manifest->directory);
    json_t *numbers =
        json_pack("{s:o, s:i, s:I, s:I}", "limits", limits_to_json(&manifest->limits), "egress",
                  manifest->egress, "freeze_ms", (json_int_t)spec->term.freeze_ms, "end_ms",
                  (json_int_t)spec->term.end_ms);
    return hand_over(spare, "brief", buf_span(&texts), numbers);
}

static void take_texts(struct span texts, struct manifest *manifest, struct strings *command)
{
    const char *source = NULL;
    for (struct span entry; span_next(&texts, '\0', &entry);) {
        const char *text = entry.data + 1;
        switch (entry.data[0]) {
        case TAG_ARGUMENT:
            strings_add(command, text);
            break;
        case TAG_CGROUP:
            strings_add(&manifest->cgroups, text);
            break;
        case TAG_VARIABLE:
            strings_add(&manifest->environment, text);
            break;
        case TAG_DIRECTORY:
            manifest->directory = xstrdup(text);
            break;
        case TAG_SOURCE:
            source = text;
            break;
        default:
            manifest_add(manifest, (enum mount_kind)(entry.data[0] - TAG_FIRST_KIND), text, source);
        }
    }
}

int spare_await(int channel, struct manifest *manifest, struct strings *command,
                struct sandbox_term *term, struct error *err)
{
    CLEANUP(message_done) struct message brief = {0};
    CLEANUP(buf_done) struct buf texts = {0};
    if (channel_receive(channel, &brief, err) < 0)
        return -1;
    CLEANUP(fd_close) int file = message_take_fd(&brief, 0);
    if (fd_read_all(file, SIZE_MAX, &texts, err) < 0)
        return error_wrap(err, "the sandbox's brief");
    take_texts(buf_span(&texts), manifest, command);
    if (message_is(&brief, "advance"))
        return 0;
    manifest->egress = (enum egress_need)message_number(&brief, "egress");
    term->freeze_ms = message_number(&brief, "freeze_ms");
    term->end_ms = message_number(&brief, "end_ms");
    return limits_from_json(json_object_get(brief.body, "limits"), &manifest->limits, err);
}

void spare_free(struct spare **spare)
{
    if (!*spare)
        return;
    if ((*spare)->init > 0 && kill((*spare)->init, SIGKILL) == 0)
        while (waitpid((*spare)->init, NULL, 0) < 0 && errno == EINTR)
            continue;
    fd_close(&(*spare)->channel);
    fd_close(&(*spare)->host_mounts);
    buf_done(&(*spare)->advanced);
    free(TAKE(*spare));
}
