#include "tokens/base64.h"

#include <sodium.h>

static void encode(struct buf *out, const void *data, size_t len, int variant)
{
    size_t size = sodium_base64_encoded_len(len, variant);
    sodium_bin2base64(buf_extend(out, size - 1), size, data, len, variant);
}

static bool decode(struct buf *out, struct span text, int variant)
{
    /* libsodium 1.0.18 takes any byte from 0x80 up for a digit. */
    for (size_t i = 0; i < text.len; i++)
        if (text.data[i] & 0x80)
            return false;
    size_t start = out->len;
    size_t room = text.len * 3 / 4;
    size_t len = 0;
    bool valid = sodium_base642bin((unsigned char *)buf_extend(out, room), room, text.data,
                                   text.len, NULL, &len, NULL, variant) == 0;
    buf_truncate(out, valid ? start + len : start);
    return valid;
}

void base64url_encode(struct buf *out, const void *data, size_t len)
{
    encode(out, data, len, sodium_base64_VARIANT_URLSAFE_NO_PADDING);
}

void base64url_encode_public(struct buf *out, struct span bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    const unsigned char *next = (const unsigned char *)bytes.data;
    char *text = buf_extend(out, bytes.len / 3 * 4);
    for (size_t groups = bytes.len / 3; groups > 0; groups--, next += 3) {
        uint32_t bits = (uint32_t)(next[0] << 16 | next[1] << 8 | next[2]);
        *text++ = digits[bits >> 18];
        *text++ = digits[bits >> 12 & 63];
        *text++ = digits[bits >> 6 & 63];
        *text++ = digits[bits & 63];
    }
    base64url_encode(out, next, bytes.len % 3);
}

bool base64url_decode(struct buf *out, struct span text)
{
    return decode(out, text, sodium_base64_VARIANT_URLSAFE_NO_PADDING);
}

char *base64_encode(struct span bytes)
{
    struct buf text = {0};
    encode(&text, bytes.data, bytes.len, sodium_base64_VARIANT_ORIGINAL);
    return buf_take(&text);
}

bool base64_decode(struct buf *out, struct span text)
{
    return decode(out, text, sodium_base64_VARIANT_ORIGINAL);
}
