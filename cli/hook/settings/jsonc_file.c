#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/formats/document.h"
#include "base/path.h"
#include "cli/hook/settings/jsonc.h"
#include "executor/paths/links.h"

#define JSONC_MAX_BYTES (4UL * 1024 * 1024)

int jsonc_open(const char *path, struct jsonc *out, struct error *err)
{
    CLEANUP(strings_done) struct strings names = {0};
    CLEANUP(buf_done) struct buf raw = {0};
    if (links_follow(path, NULL, &names, err) < 0)
        return -1;
    if (links_is_per_process(names.items[names.count - 1]))
        return error_set(err, ERR_DENIED, "refused: %s leads into %s, which holds no settings",
                         path, names.items[names.count - 1]);
    out->path = xstrdup(names.items[names.count - 1]);
    if (file_read(out->path, JSONC_MAX_BYTES, &raw, err) < 0 && err->code != ERR_NOT_FOUND)
        return -1;
    if (span_trim(buf_span(&raw)).len == 0) {
        out->root = json_object();
        buf_add_text(&out->text, "{}\n");
        return 0;
    }
    out->has_mark = span_starts_with(buf_span(&raw), BYTE_ORDER_MARK);
    out->has_crlf = memchr(raw.data, '\r', raw.len) != NULL;
    if (document_read_json(out->path, JSONC_MAX_BYTES, &out->root, err) < 0)
        return -1;
    return document_read_text(out->path, JSONC_MAX_BYTES, &out->text, err);
}

static void encode(const struct jsonc *file, struct buf *out)
{
    buf_add_text(out, file->has_mark ? BYTE_ORDER_MARK : "");
    for (const char *at = buf_text(&file->text); *at; at++) {
        if (*at == '\n' && file->has_crlf)
            buf_add_char(out, '\r');
        buf_add_char(out, *at);
    }
}

static int overwrite(const char *path, struct span data, struct error *err)
{
    CLEANUP(fd_close) int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || fd_write_all(fd, data, err) < 0 || ftruncate(fd, (off_t)data.len) < 0 ||
        fsync(fd) < 0)
        return error_errno(err, "cannot write %s", path);
    return 0;
}

static int adopt_draft(const struct jsonc *file, const char *draft, struct span data,
                       struct error *err)
{
    const char *path = file->path;
    CLEANUP(json_free) json_t *read_back = NULL;
    if (document_read_json(draft, 2 * JSONC_MAX_BYTES, &read_back, err) < 0 ||
        !json_equal(read_back, file->root))
        return error_set(err, ERR_UNSUPPORTED,
                         "cannot edit %s as it is laid out, so it is unchanged; edit it by hand",
                         path);
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && access(path, W_OK) < 0)
        return error_errno(err, "cannot write %s", path);
    /* A new file would part from the old one's other names, or from its owner. */
    if (exists && (old.st_nlink > 1 || chown(draft, old.st_uid, old.st_gid) < 0))
        return overwrite(path, data, err);
    if ((exists && chmod(draft, old.st_mode & ALLPERMS) < 0) || rename(draft, path) < 0)
        return error_errno(err, "cannot write %s", path);
    return 0;
}

int jsonc_save(const struct jsonc *file, struct error *err)
{
    CLEANUP(buf_done) struct buf data = {0};
    CLEANUP(string_free) char *directory = path_parent(file->path);
    CLEANUP(string_free) char *draft = xasprintf("%s.writ-%d", file->path, getpid());
    encode(file, &data);
    if (directory_make(directory, err) < 0 ||
        file_replace(draft, buf_span(&data), FILE_DURABLE, err) < 0)
        return -1;
    int result = adopt_draft(file, draft, buf_span(&data), err);
    unlink(draft);
    return result;
}

void jsonc_done(struct jsonc *file)
{
    string_free(&file->path);
    json_free(&file->root);
    buf_done(&file->text);
}
