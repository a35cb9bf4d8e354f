/*
 * The format is the fields in a fixed order. A number takes 64 bits in the machine's byte order. A
 * text is its length and its bytes, and a list is its length and its items.
 */
#include "jail/shared/manifest.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

#define MAGIC INT64_C(0x316c69616a74) /* "tjail1" */
#define SEALS (F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE)

void jail_manifest_add(struct jail_manifest *manifest, struct step step)
{
    step.path = xstrdup(step.path);
    step.source = xstrdup(step.source ? step.source : "");
    *APPEND(manifest->steps, manifest->step_count) = step;
}

static void put_number(struct buf *out, int64_t number)
{
    buf_add(out, &number, sizeof(number));
}

static void put_bytes(struct buf *out, struct span bytes)
{
    put_number(out, (int64_t)bytes.len);
    buf_add(out, bytes.data, bytes.len);
}

static void put_texts(struct buf *out, const struct strings *list)
{
    put_number(out, (int64_t)list->count);
    for (size_t i = 0; i < list->count; i++)
        put_bytes(out, span_of(list->items[i]));
}

void jail_manifest_format(const struct jail_manifest *manifest, struct buf *out)
{
    put_number(out, MAGIC);
    put_number(out, (int64_t)manifest->step_count);
    for (size_t i = 0; i < manifest->step_count; i++) {
        const struct step *step = &manifest->steps[i];
        put_number(out, step->kind);
        put_number(out, step->access);
        put_number(out, step->read_only);
        put_number(out, step->may_create);
        put_bytes(out, span_of(step->path));
        put_bytes(out, span_of(step->source));
    }
    put_texts(out, &manifest->command);
    put_texts(out, &manifest->environment);
    put_texts(out, &manifest->cgroups);
    put_bytes(out, span_of(manifest->directory ? manifest->directory : ""));
    put_bytes(out, buf_span(&manifest->trap_filter));
    put_number(out, manifest->limits.memory_bytes);
    put_number(out, manifest->limits.pids);
    put_number(out, manifest->limits.cpu_millis);
    put_number(out, manifest->scratch_bytes);
    put_number(out, manifest->term.freeze_ms);
    put_number(out, manifest->term.end_ms);
    put_number(out, manifest->unix_sockets);
    put_number(out, manifest->trap_required);
    put_number(out, manifest->landlock_required);
    put_number(out, manifest->pauses);
    put_number(out, manifest->has_image);
}

/* Once it has failed, all that is taken from it is zero or empty. */
struct manifest_reader {
    struct span rest;
    bool failed;
};

static struct span take(struct manifest_reader *reader, size_t len)
{
    reader->failed |= len > reader->rest.len;
    if (reader->failed)
        return span_of("");
    struct span taken = {reader->rest.data, len};
    reader->rest = (struct span){taken.data + len, reader->rest.len - len};
    return taken;
}

static int64_t take_number(struct manifest_reader *reader, int64_t least, int64_t most)
{
    int64_t number = 0;
    struct span bytes = take(reader, sizeof(number));
    memcpy(&number, bytes.data, bytes.len);
    reader->failed |= number < least || number > most;
    return reader->failed ? 0 : number;
}

static size_t take_length(struct manifest_reader *reader)
{
    return (size_t)take_number(reader, 0, JAIL_MANIFEST_MAX_BYTES);
}

static char *take_text(struct manifest_reader *reader)
{
    struct span text = take(reader, take_length(reader));
    reader->failed |= memchr(text.data, '\0', text.len) != NULL;
    return span_dup(text);
}

static void take_texts(struct manifest_reader *reader, struct strings *out)
{
    for (size_t left = take_length(reader); left > 0 && !reader->failed; left--)
        strings_adopt(out, take_text(reader));
}

static void take_step(struct manifest_reader *reader, struct step *step)
{
    step->kind = (enum step_kind)take_number(reader, 0, STEP_EXPECT_COVER);
    step->access = (enum landlock_access)take_number(reader, 0, LANDLOCK_PRUNE);
    step->read_only = take_number(reader, 0, 1);
    step->may_create = take_number(reader, 0, 1);
    step->path = take_text(reader);
    step->source = take_text(reader);
    reader->failed |= step->path[0] != '/';
}

static void take_filter(struct manifest_reader *reader, struct buf *out)
{
    struct span filter = take(reader, take_length(reader));
    reader->failed |= filter.len % sizeof(struct sock_filter) != 0 ||
                      filter.len / sizeof(struct sock_filter) > BPF_MAXINSNS;
    buf_add(out, filter.data, filter.len);
}

int jail_manifest_parse(struct span bytes, struct jail_manifest *out, struct error *err)
{
    CLEANUP(jail_manifest_done) struct jail_manifest manifest = {0};
    struct manifest_reader reader = {.rest = bytes};
    take_number(&reader, MAGIC, MAGIC);
    for (size_t left = take_length(&reader); left > 0 && !reader.failed; left--)
        take_step(&reader, APPEND(manifest.steps, manifest.step_count));
    take_texts(&reader, &manifest.command);
    take_texts(&reader, &manifest.environment);
    take_texts(&reader, &manifest.cgroups);
    manifest.directory = take_text(&reader);
    if (!manifest.directory[0])
        string_free(&manifest.directory);
    take_filter(&reader, &manifest.trap_filter);
    manifest.limits.memory_bytes = take_number(&reader, 0, INT64_MAX);
    manifest.limits.pids = take_number(&reader, 0, INT64_MAX - 1);
    manifest.limits.cpu_millis = take_number(&reader, 0, INT64_MAX);
    manifest.scratch_bytes = take_number(&reader, 0, INT64_MAX);
    manifest.term.freeze_ms = take_number(&reader, INT64_MIN, INT64_MAX);
    manifest.term.end_ms = take_number(&reader, INT64_MIN, INT64_MAX);
    manifest.unix_sockets = (enum unix_sockets)take_number(&reader, 0, UNIX_SOCKETS_PAIRS);
    manifest.trap_required = take_number(&reader, 0, 1);
    manifest.landlock_required = take_number(&reader, 0, 1);
    manifest.pauses = take_number(&reader, 0, 1);
    manifest.has_image = take_number(&reader, 0, 1);
    if (reader.failed || reader.rest.len > 0)
        return error_set(err, ERR_INTERNAL, "the jail's manifest is malformed");
    *out = manifest;
    memset(&manifest, 0, sizeof(manifest));
    return 0;
}

int jail_manifest_seal(const struct jail_manifest *manifest, struct error *err)
{
    CLEANUP(buf_wipe) struct buf bytes = {0};
    jail_manifest_format(manifest, &bytes);
    CLEANUP(fd_close) int file = memfd_create("manifest", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0 || fd_write_all(file, buf_span(&bytes), err) < 0 || lseek(file, 0, SEEK_SET) < 0 ||
        fcntl(file, F_ADD_SEALS, SEALS) < 0)
        return error_errno(err, "cannot write the jail's manifest");
    return TAKE_FD(file);
}

int jail_manifest_read(int file, bool check_seals, struct jail_manifest *out, struct error *err)
{
    int seals = check_seals ? fcntl(file, F_GET_SEALS) : SEALS;
    if (seals < 0 || (seals & SEALS) != SEALS)
        return error_set(err, ERR_INTERNAL, "the jail's manifest is not sealed");
    CLEANUP(buf_done) struct buf bytes = {0};
    if (fd_read_all(file, JAIL_MANIFEST_MAX_BYTES, &bytes, err) < 0)
        return error_wrap(err, "the jail's manifest");
    return jail_manifest_parse(buf_span(&bytes), out, err);
}

void jail_manifest_done(struct jail_manifest *manifest)
{
    for (size_t i = 0; i < manifest->step_count; i++) {
        free(manifest->steps[i].path);
        free(manifest->steps[i].source);
    }
    free(manifest->steps);
    strings_done(&manifest->command);
    strings_done(&manifest->environment);
    strings_done(&manifest->cgroups);
    free(manifest->directory);
    buf_done(&manifest->trap_filter);
    *manifest = (struct jail_manifest){0};
}
