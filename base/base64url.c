#include "base/base64url.h"

#include <stdint.h>

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

void base64url_encode(struct buf *out, const void *data, size_t len)
{
    const uint8_t *bytes = data;
    char *digit = buf_extend(out, (len * 4 + 2) / 3);
    uint32_t pending = 0;
    unsigned bits = 0;
    for (size_t i = 0; i < len; i++) {
        pending = pending << 8 | bytes[i];
        for (bits += 8; bits >= 6; bits -= 6)
            *digit++ = alphabet[pending >> (bits - 6) & 0x3f];
    }
    if (bits > 0)
        *digit = alphabet[pending << (6 - bits) & 0x3f];
}

static int digit_value(char digit)
{
    if (digit >= 'A' && digit <= 'Z')
        return digit - 'A';
    if (digit >= 'a' && digit <= 'z')
        return digit - 'a' + 26;
    if (digit >= '0' && digit <= '9')
        return digit - '0' + 52;
    return digit == '-' ? 62 : digit == '_' ? 63 : -1;
}

bool base64url_decode(struct buf *out, struct span text)
{
    size_t start = out->len;
    char *byte = buf_extend(out, text.len * 3 / 4);
    size_t used = 0;
    uint32_t pending = 0;
    unsigned bits = 0;
    for (int value; used < text.len && (value = digit_value(text.data[used])) >= 0; used++) {
        pending = pending << 6 | (uint32_t)value;
        bits += 6;
        if (bits >= 8) {
            bits -= 8;
            *byte++ = (char)(pending >> bits);
            pending &= (1U << bits) - 1;
        }
    }
    bool canonical = used == text.len && bits < 6 && pending == 0;
    if (!canonical)
        buf_truncate(out, start);
    return canonical;
}
