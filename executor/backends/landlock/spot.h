/*
 * What a caller's path leads to. A spot is held by descriptor and judged by its real path, so it
 * does not matter through which links it was found, nor what becomes of them.
 */
#pragma once

#include "executor/backends/landlock/call.h"

struct spot {
    int fd;     /* O_PATH: the file, or for an entry its directory */
    char *name; /* an entry's */
    char *real; /* of the file or the entry */
    char *self; /* leads to `fd` */
    bool moved; /* the view has it elsewhere than the kernel would look */
    bool unlinked;
};

#define SPOT_INIT \
    {             \
        .fd = -1  \
    }

enum spot_kind {
    SPOT_FILE,  /* with a final link followed */
    SPOT_LINK,  /* without */
    SPOT_ENTRY, /* a name in a directory, whether or not it exists */
};

/*
 * Finds `path`, from the caller's descriptor `directory` or AT_FDCWD; an empty one is the directory
 * itself. With `anywhere`, each place that the view has moved is followed, and not only shared
 * memory. False sets errno.
 */
MUST_USE bool spot_find(const struct call *call, int directory, const char *path,
                        enum spot_kind kind, bool anywhere, struct spot *out);

/* Finds a path of the warden's own spelling. False sets errno. */
MUST_USE bool spot_hold(const char *path, struct spot *out);

bool spot_allows(const struct call *call, const struct spot *spot, enum access access);

/* Whether the access is allowed, and the kernel would not give it. */
bool spot_needs_warden(const struct call *call, const struct spot *spot, enum access access);

void spot_done(struct spot *spot);
