#include "server/broker/mask.h"

#include <string.h>

size_t mask_apply(struct buf *bytes, struct span key)
{
    size_t at = 0;
    for (char *found; bytes->len - at >= key.len &&
                      (found = memmem(bytes->data + at, bytes->len - at, key.data, key.len));) {
        memset(found, '*', key.len);
        at = (size_t)(found - bytes->data) + key.len;
    }
    if (bytes->len - at >= key.len)
        at = bytes->len - key.len + 1;
    while (at < bytes->len && memcmp(bytes->data + at, key.data, bytes->len - at) != 0)
        at++;
    return at;
}
