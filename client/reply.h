/* HTTP replies, in the one form that writd sends: a length and a JSON body. No I/O. */
#pragma once

#include "base/json.h"

#define REPLY_HEAD_MAX_BYTES 16384
#define REPLY_BODY_MAX_BYTES (64 << 20) /* twice the largest policy */

struct reply_head {
    size_t len; /* 0 until all of the head has arrived */
    size_t body_len;
    int status;
    bool closes; /* the connection takes no further request */
};

/* Reads the head at the start of untrusted `bytes`, which may be incomplete. */
MUST_USE int reply_parse_head(struct span bytes, struct reply_head *out, struct error *err);

/* Gives the body's object, which for a status from 300 up is a problem with a "detail". */
MUST_USE int reply_parse_body(int status, struct span body, json_t **out, struct error *err);
