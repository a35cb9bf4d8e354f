#include "git/repo/index_reader.h"

#include <limits.h>
#include <string.h>

/* See gitformat-index(5). */
#define HEADER_BYTES 12
#define STAT_BYTES 40
#define MODE_OFFSET 24
#define SIZE_OFFSET 36
#define FLAG_NAME_LENGTH 0xfff
#define FLAG_EXTENDED 0x4000
#define EXTENDED_SKIP_WORKTREE 0x4000
#define EXTENDED_INTENT_TO_ADD 0x2000

static uint32_t big_endian(const char *bytes, size_t len)
{
    uint32_t value = 0;
    for (size_t i = 0; i < len; i++)
        value = value << 8 | (unsigned char)bytes[i];
    return value;
}

/* The next `len` bytes, or NULL. */
static const char *take(struct span *rest, size_t len)
{
    if (rest->len < len)
        return NULL;
    const char *taken = rest->data;
    *rest = (struct span){taken + len, rest->len - len};
    return taken;
}

struct index_reader index_reader_start(struct span file, const char *object_format)
{
    struct index_reader reader = {.id_bytes = strcmp(object_format, "sha1") == 0 ? 20 : 32};
    const char *header = take(&file, HEADER_BYTES);
    if (header && memcmp(header, "DIRC", 4) == 0) {
        reader.rest = file;
        reader.version = big_endian(header + 4, 4);
        reader.remaining = big_endian(header + 8, 4);
    }
    return reader;
}

/* Version 4 says how much of the previous path to drop. */
static bool drop_suffix(struct index_reader *reader)
{
    size_t dropped = 0;
    for (;;) {
        const char *byte = take(&reader->rest, 1);
        if (!byte)
            return false;
        dropped = dropped << 7 | (size_t)(*byte & 0x7f);
        if (dropped > reader->path.len)
            return false;
        if (!(*byte & 0x80))
            break;
        dropped++;
    }
    buf_truncate(&reader->path, reader->path.len - dropped);
    return true;
}

static bool read_path(struct index_reader *reader, const char *entry)
{
    bool compressed = reader->version == 4;
    if (!compressed)
        buf_truncate(&reader->path, 0);
    else if (!drop_suffix(reader))
        return false;
    size_t len = strnlen(reader->rest.data, reader->rest.len);
    buf_add(&reader->path, reader->rest.data, len);
    size_t used = (size_t)(reader->rest.data - entry) + len;
    size_t padding = compressed ? 1 : 8 - used % 8;
    return reader->path.len < PATH_MAX && take(&reader->rest, len + padding);
}

bool index_reader_next(struct index_reader *reader)
{
    const char *entry =
        reader->remaining > 0 ? take(&reader->rest, STAT_BYTES + reader->id_bytes + 2) : NULL;
    if (!entry)
        return false;
    uint32_t flags = big_endian(entry + STAT_BYTES + reader->id_bytes, 2);
    const char *extended = flags & FLAG_EXTENDED ? take(&reader->rest, 2) : "\0";
    if (!extended || !read_path(reader, entry))
        return false;
    reader->remaining--;
    reader->id = (struct span){entry + STAT_BYTES, reader->id_bytes};
    reader->mode = big_endian(entry + MODE_OFFSET, 4);
    for (size_t i = 0; i < INDEX_STATUS_COUNT; i++)
        reader->status[i] = big_endian(entry + (i == INDEX_SIZE ? SIZE_OFFSET : 4 * i), 4);
    reader->stage = flags >> 12 & 3;
    reader->skip_worktree = big_endian(extended, 2) & EXTENDED_SKIP_WORKTREE;
    reader->intent_to_add = big_endian(extended, 2) & EXTENDED_INTENT_TO_ADD;
    return true;
}

bool index_reader_skip(struct index_reader *reader)
{
    struct span *rest = &reader->rest;
    size_t used = STAT_BYTES + reader->id_bytes + 2;
    if (reader->version == 4 || reader->remaining == 0 || rest->len < used)
        return false;
    uint32_t flags = big_endian(rest->data + used - 2, 2);
    used += (flags & FLAG_EXTENDED ? 2 : 0) + (flags & FLAG_NAME_LENGTH);
    if (used >= rest->len || rest->data[used] != '\0' || !take(rest, used + 8 - used % 8))
        return false;
    reader->remaining--;
    return true;
}

void index_reader_done(struct index_reader *reader)
{
    buf_done(&reader->path);
}

bool index_entries_equal(struct span one, struct span other, const char *object_format)
{
    CLEANUP(index_reader_done) struct index_reader left = index_reader_start(one, object_format);
    CLEANUP(index_reader_done) struct index_reader right = index_reader_start(other, object_format);
    bool equal = left.remaining > 0 && left.remaining == right.remaining;
    while (equal && left.remaining > 0)
        equal = index_reader_next(&left) && index_reader_next(&right) && left.path.len > 0 &&
                strcmp(buf_text(&left.path), buf_text(&right.path)) == 0 &&
                memcmp(left.id.data, right.id.data, left.id.len) == 0 && left.mode == right.mode &&
                left.stage == right.stage && left.intent_to_add == right.intent_to_add;
    return equal;
}
