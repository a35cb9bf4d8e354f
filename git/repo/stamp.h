/* Digests that tell, without reading them, whether files have changed. */
#pragma once

#include <sodium.h>
#include <sys/stat.h>

#include "base/strings.h"

struct stamp {
    crypto_generichash_state hash;
    struct timespec newest;
};

void stamp_start(struct stamp *stamp);
void stamp_add(struct stamp *stamp, struct span bytes);

/* NULL counts as empty. */
void stamp_add_text(struct stamp *stamp, const char *text);
void stamp_add_list(struct stamp *stamp, const struct strings *list);

/* One of the user's files, through links. That it is missing counts too. */
void stamp_add_file(struct stamp *stamp, int directory, const char *path);

/* The same for a file in the private directory. */
void stamp_add_private(struct stamp *stamp, int top, const char *path);

/*
 * File times move in ticks, so a second change in one tick would not show. This waits out the tick
 * of the newest change. Stamp, settle, and only then read what the stamp will stand for.
 */
void stamp_settle(const struct stamp *stamp);

/* Whether that would return at once. */
bool stamp_is_settled(const struct stamp *stamp);

/* The caller owns the digest. */
MUST_USE char *stamp_finish(struct stamp *stamp);
