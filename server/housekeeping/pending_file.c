#include "server/housekeeping/pending_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"

/* For about 9,000 tokens. A revocation names only the top of a tree. */
#define ROOM_BYTES (256 << 10)

void pending_file_make_room(struct pending_file *file)
{
    if (file->fd >= 0 && !file->has_room)
        file->has_room = posix_fallocate(file->fd, 0, ROOM_BYTES) == 0;
}

int pending_file_open(const char *home, struct pending_file *out, json_t *records,
                      struct error *err)
{
    CLEANUP(string_free) char *path = path_join(home, "unsaved");
    bool is_new = access(path, F_OK) < 0;
    *out = (struct pending_file){.fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)};
    /* A server whose disk is full must still start. */
    if (out->fd < 0)
        return is_new ? 0 : error_errno(err, "cannot open %s", path);
    CLEANUP(buf_done) struct buf text = {0};
    if (fd_read_all(out->fd, ROOM_BYTES, &text, err) < 0)
        return error_wrap(err, "%s", path);
    pending_file_make_room(out);
    if (is_new && file_sync_parent(path, err) < 0)
        return -1;

    /* A line that a crash has cut short was never acknowledged. */
    struct span rest = span_of(buf_text(&text));
    out->end = (off_t)rest.len;
    for (struct span line; span_next(&rest, '\n', &line);) {
        struct error torn;
        json_t *record = NULL;
        if (json_parse(line, &record, &torn) == 0)
            json_array_append_new(records, record);
    }
    return 0;
}

bool pending_file_keep(struct pending_file *file, const json_t *records)
{
    CLEANUP(buf_done) struct buf text = {0};
    for (size_t i = file->count; i < json_array_size(records); i++) {
        buf_add_char(&text, '\n');
        json_write(&text, json_array_get(records, i));
    }
    if (text.len == 0)
        return true;
    size_t len = text.len + 1; /* with its NUL, which ends what a failed write has left */
    if ((size_t)file->end + len > ROOM_BYTES ||
        pwrite(file->fd, text.data, len, file->end) != (ssize_t)len || fdatasync(file->fd) < 0)
        return false;
    file->end += (off_t)text.len;
    file->count = json_array_size(records);
    return true;
}

/* It needs no sync, since what the store has already is passed over at a start. */
void pending_file_clear(struct pending_file *file)
{
    if (file->end > 0 && pwrite(file->fd, "", 1, 0) == 1)
        file->end = 0;
    file->count = 0;
}
