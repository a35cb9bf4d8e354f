#include "executor/sandbox/bubblewrap/inside.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "executor/sandbox/bubblewrap/arguments.h"
#include "executor/sandbox/channel.h"
#include "executor/sandbox/contained.h"
#include "executor/sandbox/init.h"
#include "executor/sandbox/landlock.h"
#include "executor/sandbox/mount_api.h"

static const struct {
    const char *path;
    enum landlock_access access;
} own_mounts[] = {
    {"/", LANDLOCK_LIST},
    {"/proc", LANDLOCK_PROC},
    {"/dev", LANDLOCK_DEVICE},
    {"/dev/shm", LANDLOCK_WRITE},
};

/* Which file it is, or NULL for a link or none. */
static char *identify(int fd)
{
    struct stat status;
    return fd < 0 || fstat(fd, &status) < 0 || S_ISLNK(status.st_mode)
               ? NULL
               : bubblewrap_identity(&status);
}

static bool is_read_only(int fd)
{
    struct statvfs status;
    return fstatvfs(fd, &status) == 0 && status.f_flag & ST_RDONLY;
}

static bool is_empty_at_first(enum mount_kind kind)
{
    return kind == MOUNT_FRAME || kind == MOUNT_SCRATCH;
}

json_t *bubblewrap_letter(const struct sandbox_spec *spec, const struct strings *files)
{
    const struct manifest *manifest = spec->manifest;
    json_t *mounts = json_array();
    for (size_t i = 0; i < manifest->mount_count; i++) {
        const struct mount *mount = &manifest->mounts[i];
        if (mount->kind == MOUNT_LINK || mount->kind == MOUNT_PIN ||
            manifest_is_covered(manifest, mount))
            continue;
        const char *file = files->items[i];
        if (file[0] || is_empty_at_first(mount->kind))
            json_array_append_new(mounts, json_pack("{s:i, s:o, s:s}", "kind", mount->kind, "path",
                                                    json_bytes(mount->path), "file", file));
    }
    return json_pack(
        "{s:o, s:o, s:o, s:o, s:o, s:I, s:I, s:i}", "mounts", mounts, "limits",
        limits_to_json(&manifest->limits), "directory", json_bytes(manifest->directory),
        "environment", json_from_strings(&manifest->environment), "command",
        json_from_strings(spec->command), "freeze_ms", (json_int_t)spec->term.freeze_ms, "end_ms",
        (json_int_t)spec->term.end_ms, "egress", manifest->egress);
}

/* Holds a mount to the letter, and adds it to the manifest from which Landlock's rules are made. */
static int check_mount(const json_t *entry, struct manifest *manifest, struct error *err)
{
    enum mount_kind kind = (enum mount_kind)json_integer_value(json_object_get(entry, "kind"));
    CLEANUP(string_free) char *path = NULL;
    if (json_get_text(entry, "path", REQUIRED, &path, err) < 0)
        return -1;
    CLEANUP(fd_close) int fd = open_without_links(AT_FDCWD, path);
    CLEANUP(string_free) char *file = identify(fd);
    bool is_hosts = file && strcmp(file, json_peek_text(entry, "file")) == 0;
    /* If a mount has landed elsewhere, the one around it shows the same file, but writable. */
    if (!file || is_hosts == (kind == MOUNT_HIDE || is_empty_at_first(kind)) ||
        (kind == MOUNT_READ && !is_read_only(fd)))
        return error_set(err, ERR_SYSTEM, "%s changed while the sandbox was being made; try again",
                         path);
    if (kind != MOUNT_HIDE)
        manifest_add(manifest, kind, path, NULL);
    return 0;
}

static int allow(int rules, const char *path, enum landlock_access access, struct error *err)
{
    CLEANUP(fd_close) int fd = open_without_links(AT_FDCWD, path);
    return landlock_allow(rules, fd, access, err);
}

/* The mounts are what confines. Landlock is added where the kernel has it. */
static int prepare(const struct manifest *manifest, int *rules, int *network, struct error *err)
{
    int abi = 0;
    if (contained_begin(network, err) < 0)
        return -1;
    if (landlock_probe(&abi, err) < 0)
        return 0;
    if (landlock_open(rules, err) < 0)
        return -1;
    for (size_t i = 0; i < COUNT(own_mounts); i++)
        if (allow(*rules, own_mounts[i].path, own_mounts[i].access, err) < 0)
            return -1;
    for (size_t i = 0; i < manifest->mount_count; i++) {
        const struct mount *mount = &manifest->mounts[i];
        if (allow(*rules, mount->path, landlock_access_for(mount->kind), err) < 0)
            return -1;
    }
    return landlock_allow_streams(*rules, err);
}

/* Returns only on failure. */
static int become_init(struct error *err)
{
    CLEANUP(message_done) struct message letter = {0};
    CLEANUP(manifest_done) struct manifest manifest = {0};
    CLEANUP(strings_done) struct strings command = {0};
    if (!channel_send(BUBBLEWRAP_LETTER, "ready", NULL))
        return error_set(err, ERR_USAGE, BUBBLEWRAP_RESUME_FLAG " is for Writ's own use");
    if (channel_receive(BUBBLEWRAP_LETTER, &letter, err) < 0 ||
        json_get_text(letter.body, "directory", OPTIONAL, &manifest.directory, err) < 0 ||
        json_get_strings(letter.body, "environment", REQUIRED, &manifest.environment, err) < 0 ||
        limits_from_json(json_object_get(letter.body, "limits"), &manifest.limits, err) < 0 ||
        json_get_strings(letter.body, "command", REQUIRED, &command, err) < 0)
        return -1;
    const json_t *mounts = json_object_get(letter.body, "mounts");
    for (size_t i = 0; i < json_array_size(mounts); i++)
        if (check_mount(json_array_get(mounts, i), &manifest, err) < 0)
            return -1;

    manifest.egress = (enum egress_need)message_number(&letter, "egress");
    struct sandbox_spec spec = {
        .manifest = &manifest,
        .command = &command,
        .stdio = {message_take_fd(&letter, 0), message_take_fd(&letter, 1),
                  message_take_fd(&letter, 2)},
        .term = {message_number(&letter, "freeze_ms"), message_number(&letter, "end_ms")},
    };
    init_main(&spec, &(struct init_steps){prepare, contained_confine, contained_signal_all},
              BUBBLEWRAP_CHANNEL);
}

void bubblewrap_resume(char **argv)
{
    if (getpid() != 1 || !argv[1] || strcmp(argv[1], BUBBLEWRAP_RESUME_FLAG) != 0)
        return;
    struct error err;
    become_init(&err);
    channel_send_error(BUBBLEWRAP_CHANNEL, &err);
    _exit(1);
}
