/*
 * Errors: a stable code and a sentence that says what to do. A function that can fail returns 0 or
 * -1 and takes `struct error *` last. Messages may hold untrusted text: print them with text_print.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/macros.h"

/* The names of these codes are the `code` field of the API's problem documents. */
enum error_code {
    ERR_INTERNAL,
    ERR_SYSTEM,         /* a system call, the disk or a helper program failed */
    ERR_USAGE,          /* a wrong flag, field or value */
    ERR_TOO_LARGE,      /* past a named limit */
    ERR_NO_TOKEN,       /* no credential was given */
    ERR_MALFORMED,      /* the credential is not a token of ours in form */
    ERR_BAD_SIGNATURE,  /* altered or unsigned */
    ERR_UNKNOWN_KEY,    /* signed by another installation */
    ERR_EXPIRED,        /* the token or an ancestor */
    ERR_REVOKED,        /* the token or an ancestor */
    ERR_BAD_PROOF,      /* the token is bound to a key that the request does not prove */
    ERR_NEEDS_NONCE,    /* the proof lacks the server's nonce */
    ERR_DENIED,         /* the rights or the policy refuse it */
    ERR_NEEDS_APPROVAL, /* a rule asks first */
    ERR_OVER_BUDGET,    /* a budget such as --max-runs is spent */
    ERR_NOT_FOUND,
    ERR_CONFLICT,     /* someone else owns it, or work would be lost */
    ERR_STALE,        /* If-Match names an older version */
    ERR_UNREACHABLE,  /* no server answers */
    ERR_UNSUPPORTED,  /* this host or repository cannot do it */
    ERR_RATE_LIMITED, /* nothing was done, and it may be asked again later */
};

#define ERROR_MAX_BYTES 2048

/* The part of a JSON value that is at fault, if that is known. See json_blame. */
struct place_in_json {
    const void *container; /* only ever compared, so it may outlive its value */
    size_t member;         /* from 1, or 0 for the container itself */
};

struct error {
    enum error_code code;
    bool grantable; /* a refusal that advises `writ token grant` */
    struct place_in_json place;
    char message[ERROR_MAX_BYTES];
};

PRINTF(3, 4) void error_format(struct error *err, enum error_code code, const char *format, ...);
PRINTF(2, 3) void error_format_errno(struct error *err, const char *format, ...);
PRINTF(2, 3) void error_format_context(struct error *err, const char *format, ...);

static inline int error_failure(void)
{
    return -1;
}

/* Each gives -1. They are macros so that compilers and analysers can see that. */
#define error_set(err, code, ...) (error_format(err, code, __VA_ARGS__), error_failure())
/* ERR_SYSTEM, with ": " and the text of errno appended. errno is kept. */
#define error_errno(err, ...) (error_format_errno(err, __VA_ARGS__), error_failure())
/* Puts "CONTEXT: " before the message and keeps the code. */
#define error_wrap(err, ...) (error_format_context(err, __VA_ARGS__), error_failure())

const char *error_code_name(enum error_code code);

/* An unknown name, as from a newer server, is ERR_INTERNAL. */
enum error_code error_code_named(const char *name);
