/* The part of private.h that copies the user's files. */
#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "git/private/private.h"
#include "git/repo/beneath.h"

#define COPY_MAX_BYTES (512 << 20)

int private_read_optional(const char *path, struct buf *out, struct error *err)
{
    if (!path || file_read(path, COPY_MAX_BYTES, out, err) == 0)
        return 0;
    return err->code == ERR_NOT_FOUND ? 0 : -1;
}

int private_copy_as(const char *source, int top, const char *name, struct error *err)
{
    CLEANUP(buf_done) struct buf text = {0};
    if (private_read_optional(source, &text, err) < 0)
        return -1;
    if (text.len > 0)
        return beneath_write(top, name, buf_span(&text), err);
    beneath_remove(top, name);
    return 0;
}

int private_copy(const char *directory, const char *name, int top, struct error *err)
{
    CLEANUP(string_free) char *source = path_join(directory, name);
    return private_copy_as(source, top, name, err);
}
