#include "server/broker/header.h"

#include <ctype.h>
#include <string.h>

#include "base/macros.h"

static int fold(char byte)
{
    return byte == '_' ? '-' : tolower((unsigned char)byte);
}

bool header_equals(const char *name, const char *other)
{
    for (; *name && fold(*name) == fold(*other); other++)
        name++;
    return !*name && !*other;
}

bool header_is_among(const char *name, const char *const names[], size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (header_equals(name, names[i]))
            return true;
    return false;
}

bool header_is_local(const char *name)
{
    static const char *const names[] = {
        "Connection", "Content-Length",      "Expect",
        "Host",       "Keep-Alive",          "TE",
        "Trailer",    "Proxy-Authorization", "Proxy-Connection",
        "Upgrade",    "Transfer-Encoding",
    };
    return header_is_among(name, names, COUNT(names));
}

bool header_value_passes(const char *value, const char *credential)
{
    return value[0] && !strpbrk(value, "\r\n") && !strstr(value, credential);
}
