/*
 * The `seatbelt` backend: a macOS profile, in which the last rule that matches wins. Only the
 * profile is made, since Writ has no launcher for macOS (docs/reference/backends.md).
 */
#include "base/text.h"
#include "executor/backends/backend.h"

static const char preamble[] =
    "(version 1)\n"
    "(deny default)\n"
    "(allow process-fork process-exec sysctl-read pseudo-tty ipc-posix-sem)\n"
    "(allow signal process-info* (target same-sandbox))\n"
    "(allow mach-lookup (global-name \"com.apple.system.opendirectoryd.libinfo\"))\n"
    "(allow file-read* (literal \"/\") (subpath \"/System\") (subpath \"/Library/Apple\")\n"
    "  (subpath \"/Library/Developer\") (subpath \"/private/var/db/timezone\"))\n"
    "(allow file-read* file-write-data (literal \"/dev/null\") (literal \"/dev/zero\")\n"
    "  (literal \"/dev/random\") (literal \"/dev/urandom\") (subpath \"/dev/fd\"))\n"
    "(allow file-read* file-write-data file-ioctl (literal \"/dev/tty\") (literal \"/dev/ptmx\")\n"
    "  (literal (param \"TERMINAL\")))\n"
    "(allow file-read* file-write* (subpath (param \"SCRATCH\")))\n";

/* `opening` is a rule up to its path. */
static void add_rule(struct buf *out, const char *opening, const char *path)
{
    CLEANUP(buf_done) struct buf quoted = {0};
    for (; *path; path++) {
        if (*path == '"' || *path == '\\')
            buf_add_char(&quoted, '\\');
        buf_add_char(&quoted, *path);
    }
    buf_printf(out, "%s \"", opening);
    text_escape(out, buf_span(&quoted));
    buf_add_char(out, '"');
    for (; *opening; opening++)
        if (*opening == '(')
            buf_add_char(out, ')');
    buf_add_char(out, '\n');
}

/* Nothing can be mounted, so a private place is used where it is, and what it covers is denied. */
static void add_mount(struct buf *out, const struct mount *mount)
{
    if (mount->kind == MOUNT_PIN) {
        add_rule(out, "(deny file-write-unlink (literal", mount->path);
        return;
    }
    if (mount->kind == MOUNT_LINK) {
        add_rule(out, "(allow file-read-metadata (literal", mount->path);
        return;
    }
    add_rule(out, "(deny file-read* file-write* (subpath", mount->path);
    if (mount->kind == MOUNT_READ)
        add_rule(out, "(allow file-read* (subpath", mount->source);
    if (mount->kind == MOUNT_WRITE || mount->kind == MOUNT_SHARED)
        add_rule(out, "(allow file-read* file-write* (subpath", mount->source);
    if (mount->kind == MOUNT_SHARED) {
        add_rule(out, "(allow network-bind (local unix-socket (subpath", mount->source);
        add_rule(out, "(allow network-outbound (remote unix-socket (subpath", mount->source);
    }
}

static int explain(const struct manifest *manifest, struct buf *out, struct error *err)
{
    (void)err;
    buf_add_text(out, preamble);
    for (size_t i = 0; i < manifest->mount_count; i++)
        add_mount(out, &manifest->mounts[i]);
    /* Last, so that a path can be reached through the denied directories above it. */
    for (size_t i = 0; i < manifest->mount_count; i++) {
        enum mount_kind kind = manifest->mounts[i].kind;
        if (kind == MOUNT_READ || kind == MOUNT_WRITE || kind == MOUNT_SHARED)
            add_rule(out, "(allow file-read-metadata (path-ancestors", manifest->mounts[i].source);
    }
    return 0;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is every backend's */
static pid_t start(const struct sandbox_spec *spec, int *channel, struct error *err)
{
    (void)spec;
    (void)channel;
    return error_set(err, ERR_UNSUPPORTED,
                     "the backend \"seatbelt\" is for macOS and cannot run commands here; "
                     "`writ sandbox show --backend seatbelt` prints its profile");
}

const struct backend backend_seatbelt = {
    .name = "seatbelt",
    .isolates = true,
    .start = start,
    .explain = explain,
};
