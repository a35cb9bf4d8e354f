/*
 * The first bytes that a client sends. Many sites share one address, and these bytes choose among
 * them: by the TLS server name, or by the target and Host of an HTTP request. No I/O.
 */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#define SNI_CHECK_MAX_BYTES 65536

enum sni_check {
    SNI_CHECK_REFUSED, /* it names another host, or is TLS that cannot be read; *why says which */
    SNI_CHECK_INCOMPLETE, /* it must be held back until there is more */
    SNI_CHECK_UNDECIDED,  /* it may be all that another protocol says: send it, and judge again */
    SNI_CHECK_PASSED,     /* it names this host or none, or is another protocol */
};

/* `bytes` is everything so far, and untrusted. Once the client has `ended` there is an answer. */
enum sni_check sni_check_judge(struct span bytes, bool ended, const char *name, struct error *why);
