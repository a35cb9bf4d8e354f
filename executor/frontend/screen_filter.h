/*
 * Keeps a command's output to the screen. It drops the escape sequences with which a terminal
 * reaches further: to the clipboard, files, the desktop, a printer or its own window.
 *
 * Terminals disagree about malformed sequences. So one is held until it is whole, and is passed on
 * only in the form that they all read alike. The terminal is taken to read UTF-8.
 */
#pragma once

#include "base/buf.h"

/* Of one sequence. Only a picture comes near it. */
#define SCREEN_SEQUENCE_MAX_BYTES (16 << 20)

/* The zero value is the start of the output. */
struct screen_filter {
    struct buf held;           /* the sequence that has begun, from its ESC on */
    bool is_spoiled;           /* it will be dropped */
    bool is_closing;           /* it is a string, and the ESC that may begin its end has come */
    unsigned char missing;     /* bytes of the current UTF-8 character */
    unsigned char least, most; /* that its next byte may be */
};

/* Appends what may be shown of the next piece of untrusted output. Never part of a sequence. */
void screen_filter_pass(struct screen_filter *filter, struct span output, struct buf *out);

void screen_filter_done(struct screen_filter *filter);
