#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const code_names[] = {
    [ERR_INTERNAL] = "internal",
    [ERR_SYSTEM] = "system",
    [ERR_USAGE] = "invalid_request",
    [ERR_TOO_LARGE] = "too_large",
    [ERR_NO_TOKEN] = "no_token",
    [ERR_MALFORMED] = "malformed_token",
    [ERR_BAD_SIGNATURE] = "bad_signature",
    [ERR_UNKNOWN_KEY] = "unknown_key",
    [ERR_EXPIRED] = "expired",
    [ERR_REVOKED] = "revoked",
    [ERR_BAD_PROOF] = "invalid_dpop_proof",
    [ERR_NEEDS_NONCE] = "use_dpop_nonce",
    [ERR_DENIED] = "denied",
    [ERR_NEEDS_APPROVAL] = "needs_approval",
    [ERR_OVER_BUDGET] = "over_budget",
    [ERR_NOT_FOUND] = "not_found",
    [ERR_CONFLICT] = "conflict",
    [ERR_STALE] = "stale",
    [ERR_UNREACHABLE] = "unreachable",
    [ERR_UNSUPPORTED] = "unsupported",
    [ERR_RATE_LIMITED] = "rate_limited",
};

/* Formats into a copy, so that the old message may be an argument or the `cause`. */
PRINTF(3, 0)
static void compose(struct error *err, const char *cause, const char *format, va_list arguments)
{
    char message[ERROR_MAX_BYTES];
    size_t len = (size_t)vsnprintf(message, sizeof(message), format, arguments);
    if (cause[0] && len < sizeof(message))
        len += (size_t)snprintf(message + len, sizeof(message) - len, ": %s", cause);
    if (len >= sizeof(message))
        memcpy(message + sizeof(message) - sizeof("..."), "...", sizeof("..."));
    memcpy(err->message, message, strlen(message) + 1);
}

void error_format(struct error *err, enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(err, "", format, arguments);
    va_end(arguments);
    err->code = code;
    err->grantable = false;
    err->place = (struct place_in_json){0};
}

void error_format_errno(struct error *err, const char *format, ...)
{
    int number = errno;
    char scratch[128];
    va_list arguments;
    va_start(arguments, format);
    compose(err, strerror_r(number, scratch, sizeof(scratch)), format, arguments);
    va_end(arguments);
    err->code = ERR_SYSTEM;
    err->grantable = false;
    err->place = (struct place_in_json){0};
    errno = number;
}

void error_format_context(struct error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(err, err->message, format, arguments);
    va_end(arguments);
}

const char *error_code_name(enum error_code code)
{
    return code_names[(size_t)code < COUNT(code_names) ? code : ERR_INTERNAL];
}

enum error_code error_code_named(const char *name)
{
    for (size_t i = 0; i < COUNT(code_names); i++)
        if (strcmp(code_names[i], name) == 0)
            return (enum error_code)i;
    return ERR_INTERNAL;
}
