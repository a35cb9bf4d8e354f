#include "server/broker/mask.h"

#include <string.h>

#include "policy/pattern/name.h"

static bool is_usual_in_keys(char byte)
{
    return byte && strchr(NAME_ALNUM "-_.~+/=:", byte);
}

static bool is_printable(char byte)
{
    return byte > ' ' && byte <= '~';
}

static size_t count_at_end(struct span bytes, size_t most, bool (*counts)(char byte))
{
    size_t count = 0;
    while (count < bytes.len && count < most && counts(bytes.data[bytes.len - count - 1]))
        count++;
    return count;
}

size_t mask_apply(struct buf *bytes, struct span key)
{
    size_t at = 0;
    for (char *found; bytes->len - at >= key.len &&
                      (found = memmem(bytes->data + at, bytes->len - at, key.data, key.len));) {
        memset(found, '*', key.len);
        at = (size_t)(found - bytes->data) + key.len;
    }
    /*
     * A client sees what is held back. If that were only a true start of the key, one who can make
     * the upstream repeat a guess would learn the key byte by byte.
     */
    bool is_usual = count_at_end(key, key.len, is_usual_in_keys) == key.len;
    struct span rest = {buf_text(bytes) + at, bytes->len - at};
    return bytes->len - count_at_end(rest, key.len - 1, is_usual ? is_usual_in_keys : is_printable);
}
