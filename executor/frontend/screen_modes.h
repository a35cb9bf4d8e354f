/*
 * Follows the modes that a full-screen program, such as an agent or an editor, sets by its output.
 * So Writ can write on an ordinary screen in between, and leave one if the program is killed.
 */
#pragma once

#include "base/buf.h"

/* The zero value is a terminal as a shell leaves it. */
struct screen_modes {
    unsigned changed;    /* a bit for each mode that is not as usual */
    unsigned key_flags;  /* of the kitty keyboard protocol */
    unsigned other_keys; /* xterm's modifyOtherKeys */
};

/* `output` has passed a screen_filter, so its sequences are whole. */
void screen_modes_follow(struct screen_modes *modes, struct span output);

/* Each appends the sequences that go to the usual modes, or from there back to these. */
void screen_modes_leave(const struct screen_modes *modes, struct buf *out);
void screen_modes_enter(const struct screen_modes *modes, struct buf *out);

/* Whether the program lays out the screen itself, and so must redraw it after Writ has written. */
bool screen_modes_are_drawing(const struct screen_modes *modes);
