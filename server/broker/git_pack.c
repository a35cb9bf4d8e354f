#include "server/broker/git_pack.h"

#include <stdio.h>
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/alloc.h"

#define NOT_A_COMMIT SIZE_MAX
#define PARENTS_FOLLOWED 8 /* of one commit, which could name a million */
#define NUMBER_MAX_BITS 35

enum object_type { COMMIT = 1, TREE, BLOB, TAG, OFFSET_DELTA = 6, ID_DELTA };

struct object {
    size_t offset;
    size_t commit; /* its place among the pack's, or NOT_A_COMMIT */
};

struct pack_reader {
    struct span rest;
    size_t id_bytes;
    z_stream zlib;
    struct object *objects;
    size_t count;
    size_t inflated_bytes;
    size_t commit_bytes;
    struct git_pack *pack;
};

static void reader_done(struct pack_reader *reader)
{
    inflateEnd(&reader->zlib);
    free(reader->objects);
}

static int damaged(struct error *err)
{
    return error_set(err, ERR_USAGE, "the push's pack is damaged");
}

static bool take_byte(struct span *rest, uint8_t *out)
{
    if (rest->len == 0)
        return false;
    *out = (uint8_t)*rest->data++;
    rest->len--;
    return true;
}

/* Adds groups of seven bits to *number, the lowest first, from bit `shift` on. */
static bool take_size(struct span *rest, unsigned shift, uint64_t *number)
{
    for (uint8_t byte = 0x80; byte & 0x80; shift += 7) {
        if (shift > NUMBER_MAX_BITS || !take_byte(rest, &byte))
            return false;
        *number |= (uint64_t)(byte & 0x7f) << shift;
    }
    return true;
}

static int compare_offsets(const void *offset, const void *object)
{
    size_t wanted = *(const size_t *)offset;
    size_t other = ((const struct object *)object)->offset;
    return (wanted > other) - (wanted < other);
}

/* NULL unless an earlier object starts exactly where the delta at `offset` says. */
static const struct object *take_base(struct pack_reader *reader, size_t offset)
{
    uint64_t distance = 0;
    for (uint8_t byte = 0x80; byte & 0x80;) {
        if (!take_byte(&reader->rest, &byte))
            return NULL;
        distance = (distance << 7 | (byte & 0x7f)) + (byte >> 7);
        if (distance > offset)
            return NULL;
    }
    size_t start = offset - (size_t)distance;
    return reader->count == 0 ? NULL
                              : bsearch(&start, reader->objects, reader->count,
                                        sizeof(*reader->objects), compare_offsets);
}

/* Only inflating an object tells where the next one starts. `out` may be NULL. */
static bool take_content(struct pack_reader *reader, uint64_t size, struct buf *out)
{
    z_stream *zlib = &reader->zlib;
    inflateReset(zlib);
    zlib->next_in = (const Bytef *)reader->rest.data;
    zlib->avail_in = (uInt)reader->rest.len;
    int status = Z_OK;
    while (status == Z_OK && zlib->total_out <= size) {
        Bytef piece[16 << 10];
        zlib->next_out = piece;
        zlib->avail_out = sizeof(piece);
        status = inflate(zlib, Z_NO_FLUSH);
        if (out)
            buf_add(out, piece, sizeof(piece) - zlib->avail_out);
    }
    reader->rest = (struct span){(const char *)zlib->next_in, zlib->avail_in};
    return status == Z_STREAM_END && zlib->total_out == size;
}

/* The bits of `present` say which bytes of the number follow. */
static bool take_sparse_number(struct span *rest, unsigned present, uint64_t *out)
{
    for (unsigned shift = 0; present; present >>= 1, shift += 8) {
        uint8_t byte = 0;
        if ((present & 1) && !take_byte(rest, &byte))
            return false;
        *out |= (uint64_t)byte << shift;
    }
    return true;
}

/* The bytes that a delta's next instruction gives: its own, or some of the base's. */
static bool take_instruction(struct span *delta, struct span base, struct span *out)
{
    uint8_t code = 0;
    if (!take_byte(delta, &code) || code == 0)
        return false;
    if (code < 0x80) {
        if (code > delta->len)
            return false;
        *out = (struct span){delta->data, code};
        *delta = (struct span){delta->data + code, delta->len - code};
        return true;
    }
    uint64_t start = 0;
    uint64_t len = 0;
    if (!take_sparse_number(delta, code & 0xf, &start) ||
        !take_sparse_number(delta, code >> 4 & 7, &len))
        return false;
    len = len ? len : 0x10000;
    if (start + len > base.len)
        return false;
    *out = (struct span){base.data + start, (size_t)len};
    return true;
}

static int count_commit_bytes(struct pack_reader *reader, uint64_t size, struct error *err)
{
    if (size > PACK_MAX_COMMIT_BYTES - reader->commit_bytes ||
        reader->pack->count == PACK_MAX_COMMITS)
        return error_set(err, ERR_TOO_LARGE,
                         "a push holds at most %d commits, of %zu MiB without their files",
                         PACK_MAX_COMMITS, PACK_MAX_COMMIT_BYTES >> 20);
    reader->commit_bytes += (size_t)size;
    return 0;
}

static int apply_delta(struct pack_reader *reader, struct span delta, struct span base,
                       struct buf *out, struct error *err)
{
    uint64_t base_size = 0;
    uint64_t size = 0;
    if (!take_size(&delta, 0, &base_size) || base_size != base.len || !take_size(&delta, 0, &size))
        return damaged(err);
    if (count_commit_bytes(reader, size, err) < 0)
        return -1;
    for (struct span piece; delta.len > 0; buf_add(out, piece.data, piece.len))
        if (!take_instruction(&delta, base, &piece) || piece.len > size - out->len)
            return damaged(err);
    return out->len == size ? 0 : damaged(err);
}

/* `base` is NULL unless it comes as a delta. */
static int take_commit(struct pack_reader *reader, uint64_t size, const struct object *base,
                       struct error *err)
{
    struct git_pack *pack = reader->pack;
    CLEANUP(buf_done) struct buf delta = {0};
    CLEANUP(buf_done) struct buf content = {0};
    if (count_commit_bytes(reader, size, err) < 0)
        return -1;
    if (!take_content(reader, size, base ? &delta : &content))
        return damaged(err);
    if (base && apply_delta(reader, buf_span(&delta),
                            buf_span(&pack->commits[base->commit].content), &content, err) < 0)
        return -1;

    uint8_t id[GIT_SHA256_BYTES];
    git_id_compute("commit", buf_span(&content), reader->id_bytes, id);
    struct pack_commit *commit = APPEND(pack->commits, pack->count);
    for (size_t i = 0; i < reader->id_bytes; i++)
        snprintf(commit->id + 2 * i, sizeof("ff"), "%02x", id[i]);
    commit->content = content;
    content = (struct buf){0};
    return 0;
}

static int take_object(struct pack_reader *reader, size_t offset, struct error *err)
{
    uint8_t first = 0;
    if (!take_byte(&reader->rest, &first))
        return damaged(err);
    unsigned type = first >> 4 & 7;
    uint64_t size = first & 0xf;
    if (type == TAG)
        return error_set(err, ERR_DENIED, "the push holds a tag, and only branches can be pushed");
    if (type == ID_DELTA)
        return error_set(err, ERR_DENIED,
                         "the push's pack has a delta whose base is named by id, which could hide "
                         "a commit; the client and the remote must use no-thin and ofs-delta");
    if ((first & 0x80) && !take_size(&reader->rest, 4, &size))
        return damaged(err);
    if (size > PACK_MAX_INFLATED_BYTES - reader->inflated_bytes)
        return error_set(err, ERR_TOO_LARGE, "the push unpacks to more than %zu MiB",
                         PACK_MAX_INFLATED_BYTES >> 20);
    reader->inflated_bytes += (size_t)size;

    const struct object *base = type == OFFSET_DELTA ? take_base(reader, offset) : NULL;
    if (!base && type != COMMIT && type != TREE && type != BLOB)
        return damaged(err);
    bool is_commit = base ? base->commit != NOT_A_COMMIT : type == COMMIT;
    if (is_commit && take_commit(reader, size, base, err) < 0)
        return -1;
    if (!is_commit && !take_content(reader, size, NULL))
        return damaged(err);
    *APPEND(reader->objects, reader->count) =
        (struct object){offset, is_commit ? reader->pack->count - 1 : NOT_A_COMMIT};
    return 0;
}

static int compare_commits(const void *one, const void *other)
{
    return strcmp(((const struct pack_commit *)one)->id, ((const struct pack_commit *)other)->id);
}

int git_pack_read(struct span bytes, size_t id_bytes, struct git_pack *out, struct error *err)
{
    static const char signature[8] = {'P', 'A', 'C', 'K', 0, 0, 0, 2};
    size_t head_len = sizeof(signature) + sizeof(uint32_t);
    if (bytes.len < head_len || memcmp(bytes.data, signature, sizeof(signature)) != 0)
        return damaged(err);
    size_t count = 0;
    for (size_t i = sizeof(signature); i < head_len; i++)
        count = count << 8 | (uint8_t)bytes.data[i];
    if (count > PACK_MAX_OBJECTS)
        return error_set(err, ERR_TOO_LARGE, "a push holds at most %d objects", PACK_MAX_OBJECTS);

    CLEANUP(git_pack_done) struct git_pack pack = {0};
    CLEANUP(reader_done)
    struct pack_reader reader = {
        {bytes.data + head_len, bytes.len - head_len}, id_bytes, .pack = &pack};
    if (inflateInit(&reader.zlib) != Z_OK)
        abort();
    while (reader.count < count)
        if (take_object(&reader, bytes.len - reader.rest.len, err) < 0)
            return -1;
    /* What is left is the checksum, which is for the remote to verify. */
    if (reader.rest.len != id_bytes)
        return damaged(err);
    if (pack.count > 0)
        qsort(pack.commits, pack.count, sizeof(*pack.commits), compare_commits);
    *out = pack;
    pack = (struct git_pack){0};
    return 0;
}

const struct pack_commit *git_pack_find(const struct git_pack *pack, struct span id)
{
    struct pack_commit wanted = {0};
    if (pack->count == 0 || id.len >= sizeof(wanted.id))
        return NULL;
    memcpy(wanted.id, id.data, id.len);
    return bsearch(&wanted, pack->commits, pack->count, sizeof(wanted), compare_commits);
}

/* *header is what follows a commit's "tree" line. */
static bool next_parent(struct span *header, struct span *id)
{
    struct span word;
    return span_next(header, '\n', id) && span_next(id, ' ', &word) && span_equals(word, "parent");
}

bool git_pack_descends(const struct git_pack *pack, const char *tip, const char *ancestor)
{
    const struct pack_commit *first = git_pack_find(pack, span_of(tip));
    if (!first)
        return false;
    bool *seen = xcalloc(pack->count, sizeof(*seen));
    size_t *pending = xcalloc(pack->count + 1, sizeof(*pending));
    pending[0] = (size_t)(first - pack->commits);
    bool found = false;
    for (size_t count = 1; count > 0 && !found;) {
        struct span header = buf_span(&pack->commits[pending[--count]].content);
        struct span id;
        span_next(&header, '\n', &id);
        for (int i = 0; i < PARENTS_FOLLOWED && !found && next_parent(&header, &id); i++) {
            found = span_equals(id, ancestor);
            const struct pack_commit *parent = git_pack_find(pack, id);
            if (parent && !seen[parent - pack->commits]) {
                seen[parent - pack->commits] = true;
                pending[count++] = (size_t)(parent - pack->commits);
            }
        }
    }
    free(seen);
    free(pending);
    return found;
}

void git_pack_done(struct git_pack *pack)
{
    for (size_t i = 0; i < pack->count; i++)
        buf_done(&pack->commits[i].content);
    free(pack->commits);
    *pack = (struct git_pack){0};
}
