/*
 * What a session's file guard knows of the worktree from its watches: the few paths that a walk
 * could have to visit where every rule floats. With this a walk's cost does not grow with the tree.
 *
 * It travels as one message: the root, the sought names, an empty string and the paths, each with a
 * NUL.
 */
#pragma once

#include "policy/decide/path_rules.h"

/* The zero value knows of nothing. */
struct outline {
    char *root;
    struct strings sought; /* as from path_rules_list_sought; sorted */

    /*
     * From the root, and sorted: all that has a sought name, and all but plain files and
     * directories. A directory that is not watched has a final slash. Some may be gone.
     */
    struct strings paths;
};

/* Never waits. One that is too long for a message is not sent. */
void outline_send(const struct outline *outline, int socket);

/* When the socket is readable. If it has only been closed, *out stays empty. */
void outline_receive(int socket, struct outline *out);

/* Whether it has every name that these rules look for. */
bool outline_suits(const struct outline *outline, const struct path_rules *rules);

/* Whether the directory is watched. */
bool outline_covers(const struct outline *outline, const char *directory);

/* Appends the names in such a directory that are among the paths, or lead to one. */
void outline_list(const struct outline *outline, const char *directory, struct strings *out);

void outline_done(struct outline *outline);
