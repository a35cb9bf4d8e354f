#include "executor/backends/letter.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/unix_socket.h"
#include "executor/backends/contained.h"
#include "executor/backends/init.h"
#include "executor/backends/landlock.h"
#include "executor/backends/mount_api.h"
#include "executor/manifest/environment.h"

static const struct {
    const char *path;
    enum landlock_access access;
} own_mounts[] = {
    {"/", LANDLOCK_LIST},
    {"/proc", LANDLOCK_PROC},
    {"/dev", LANDLOCK_DEVICE},
    {"/dev/shm", LANDLOCK_WRITE},
};

char *letter_identity(const struct stat *status)
{
    return xasprintf("%ju:%ju", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
}

/* Which file it is, or NULL for a link or none. */
static char *identify(int fd)
{
    struct stat status;
    return fd < 0 || fstat(fd, &status) < 0 || S_ISLNK(status.st_mode) ? NULL
                                                                       : letter_identity(&status);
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

json_t *letter_write(const struct sandbox_spec *spec, const struct strings *files)
{
    const struct manifest *manifest = spec->manifest;
    json_t *mounts = json_array();
    for (size_t i = 0; i < manifest->mount_count; i++) {
        const struct mount *mount = &manifest->mounts[i];
        if (mount->kind == MOUNT_LINK || mount->kind == MOUNT_PIN ||
            manifest_is_covered(manifest, mount))
            continue;
        const char *file = files ? files->items[i] : "";
        if (!files || file[0] || is_empty_at_first(mount->kind))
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

/* Holds a mount to the letter. */
static int check_mount(enum mount_kind kind, const char *path, const char *expected,
                       struct error *err)
{
    CLEANUP(fd_close) int fd = open_without_links(AT_FDCWD, path);
    CLEANUP(string_free) char *file = identify(fd);
    bool is_hosts = file && strcmp(file, expected) == 0;
    /* If a mount has landed elsewhere, the one around it shows the same file, but writable. */
    if (!file || is_hosts == (kind == MOUNT_HIDE || is_empty_at_first(kind)) ||
        (kind == MOUNT_READ && !is_read_only(fd)))
        return error_set(err, ERR_SYSTEM, "%s changed while the sandbox was being made; try again",
                         path);
    return 0;
}

/* The manifest that this gives serves only to make Landlock's rules. */
static int read_mounts(const json_t *mounts, bool check, struct manifest *manifest,
                       struct error *err)
{
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        const json_t *entry = json_array_get(mounts, i);
        enum mount_kind kind = (enum mount_kind)json_integer_value(json_object_get(entry, "kind"));
        CLEANUP(string_free) char *path = NULL;
        if (json_get_text(entry, "path", REQUIRED, &path, err) < 0 ||
            (check && check_mount(kind, path, json_peek_text(entry, "file"), err) < 0))
            return -1;
        if (kind != MOUNT_HIDE)
            manifest_add(manifest, kind, path, NULL);
    }
    return 0;
}

/* An image may have links on the way to a mount, and nothing else is running yet to change them. */
static int allow(int rules, const char *path, enum landlock_access access, struct error *err)
{
    CLEANUP(fd_close) int fd = open(path, O_PATH | O_CLOEXEC);
    return fd < 0 && errno == ENOENT ? 0 : landlock_allow(rules, fd, access, err);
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

/* For a runtime with a kernel of its own, out of which no descriptor can be sent. */
static int prepare_apart(const struct manifest *manifest, int *rules, int *network,
                         struct error *err)
{
    int result = prepare(manifest, rules, network, err);
    fd_close(network);
    return result;
}

/* An image's variables lie under the run's, and its PATH comes first. Engines add their proxies. */
static void add_image_variables(struct manifest *manifest)
{
    for (char **entry = environ; *entry; entry++) {
        CLEANUP(string_free) char *name = xstrndup(*entry, strcspn(*entry, "="));
        const char *images = getenv(name);
        const char *runs = environment_get(&manifest->environment, name);
        CLEANUP(string_free)
        char *both =
            images && runs && strcmp(name, "PATH") == 0 ? xasprintf("%s:%s", images, runs) : NULL;
        if (both || (images && !runs && !strcasestr(name, "_proxy")))
            manifest_set_variable(manifest, name, both ? both : images);
    }
}

/* Gives a descriptor of the network, if one can be sent, and our clock, which may not be theirs. */
static bool say_ready(int mailbox, bool *sends_descriptors)
{
    CLEANUP(fd_close) int network = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    CLEANUP(json_free) json_t *body = json_pack("{s:I}", "now_ms", (json_int_t)clock_steady_ms());
    *sends_descriptors = channel_send_fds(mailbox, "ready", json_incref(body), &network, 1);
    return *sends_descriptors || channel_send(mailbox, "ready", json_incref(body));
}

/* Returns only on failure. */
static int become_init(int mailbox, int channel, struct error *err)
{
    CLEANUP(message_done) struct message letter = {0};
    CLEANUP(manifest_done) struct manifest manifest = {0};
    CLEANUP(strings_done) struct strings command = {0};
    bool is_container = mailbox == channel;
    bool sends_descriptors = false;
    if (!say_ready(mailbox, &sends_descriptors))
        return error_set(err, ERR_USAGE, LETTER_FLAG " is for Writ's own use");
    if (is_container)
        manifest_add(&manifest, MOUNT_READ, "/", NULL);
    if (channel_receive(mailbox, &letter, err) < 0 ||
        json_get_text(letter.body, "directory", OPTIONAL, &manifest.directory, err) < 0 ||
        json_get_strings(letter.body, "environment", REQUIRED, &manifest.environment, err) < 0 ||
        limits_from_json(json_object_get(letter.body, "limits"), &manifest.limits, err) < 0 ||
        json_get_strings(letter.body, "command", REQUIRED, &command, err) < 0 ||
        read_mounts(json_object_get(letter.body, "mounts"), !is_container, &manifest, err) < 0)
        return -1;
    if (json_is_true(json_object_get(letter.body, "has_image")))
        add_image_variables(&manifest);

    manifest.egress = (enum egress_need)message_number(&letter, "egress");
    struct sandbox_spec spec = {
        .manifest = &manifest,
        .command = &command,
        .stdio = {message_take_fd(&letter, 0), message_take_fd(&letter, 1),
                  message_take_fd(&letter, 2)},
        .term = {message_number(&letter, "freeze_ms"), message_number(&letter, "end_ms")},
    };
    struct init_steps steps = {sends_descriptors ? prepare : prepare_apart, contained_confine,
                               contained_signal_all};
    init_main(&spec, &steps, channel);
}

void letter_await(char **argv)
{
    if (getpid() != 1 || !argv[1] || strcmp(argv[1], LETTER_FLAG) != 0)
        return;
    struct error err;
    int mailbox = argv[2] ? unix_socket_connect(argv[2], &err) : LETTER_FD;
    int channel = argv[2] ? mailbox : LETTER_CHANNEL_FD;
    if (mailbox < 0) {
        text_print(stderr, "%s; gVisor needs --host-uds=open\n", err.message);
        _exit(1);
    }
    become_init(mailbox, channel, &err);
    channel_send_error(channel, &err);
    _exit(1);
}
