/* The guard's inotify watches: on directories where a secret can appear, and on files it wrote. */
#pragma once

#include <sys/inotify.h>
#include <sys/stat.h>

#include "base/strings.h"

/* The kernel's allowance is shared with the user's editors. */
#define WATCHES_MAX_DIRECTORIES 16384
#define WATCHES_MAX_IGNORED 1024
#define WATCHES_MAX_FILES 8192 /* and as many more that have a secret's name */

struct watch {
    int number;
    char *path;         /* as it was last seen */
    struct statx *file; /* NULL for a directory */
    size_t writers;     /* opens for writing that are this run's, and have not been closed */
};

struct watches {
    int fd;              /* -1 if none can be had */
    struct watch *items; /* by number */
    size_t count;
    size_t file_count;
    bool hears_modes; /* directories that are added also tell of IN_ATTRIB */

    struct strings unseen; /* directories that are still to be looked through */
    bool has_gaps;         /* one could not be watched, so all are looked through now and then */
    int64_t began_ms;      /* the present round of that, by clock_steady_ms() */
    int64_t next_round_ms;
};

void watches_open(struct watches *out);

/* False if it has got none. */
bool watches_add_directory(struct watches *watches, const char *path);

/* `fd` is the file, if this run has just opened it; else -1. False without room. */
bool watches_add_file(struct watches *watches, const char *path, const struct statx *file, int fd,
                      bool is_secret);

/* Stops watching the files that this run no longer has open. */
void watches_drop_closed_files(struct watches *watches);

/* Hands `hear` some events, with a NULL watch for those that were lost. False if there are none. */
bool watches_read(struct watches *watches,
                  void (*hear)(void *context, struct watch *watch,
                               const struct inotify_event *event),
                  void *context);
