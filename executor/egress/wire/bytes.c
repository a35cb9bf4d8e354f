#include "executor/egress/wire/bytes.h"

bool bytes_take(struct span *rest, size_t len, struct span *out)
{
    if (rest->len < len)
        return false;
    *out = (struct span){rest->data, len};
    *rest = (struct span){rest->data + len, rest->len - len};
    return true;
}

bool bytes_take_number(struct span *rest, size_t width, size_t *out)
{
    struct span digits;
    if (!bytes_take(rest, width, &digits))
        return false;
    *out = 0;
    for (size_t i = 0; i < width; i++)
        *out = *out << 8 | (unsigned char)digits.data[i];
    return true;
}

bool bytes_take_counted(struct span *rest, size_t width, struct span *out)
{
    size_t len = 0;
    return bytes_take_number(rest, width, &len) && bytes_take(rest, len, out);
}
