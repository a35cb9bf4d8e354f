/* The submodules that are set up in a checkout, as git records them on disk. Starts no process. */
#pragma once

#include "base/error.h"

/* Paths are absolute and real. */
struct module {
    char *place; /* where git would keep it: "modules/a", or "modules/a/modules/b" for one in it */
    char *admin; /* its git directory */
    char *root;  /* its files, whose `.git` leads to `admin`; NULL if they are not checked out */
};

/* A submodule comes before those that are nested in it. */
struct modules {
    struct module *items;
    size_t count;
};

void modules_add(struct modules *all, const char *place, const char *admin, const char *root);

/*
 * Appends those of the checkout at `root`, whose real git directory is `admin`. Their places start
 * with `prefix` in place of "modules".
 */
MUST_USE int modules_read(const char *admin, const char *root, const char *prefix,
                          struct modules *out, struct error *err);

/* Each gives NULL if there is none: by its place, by its root, and the innermost above `path`. */
const struct module *modules_find(const struct modules *all, const char *place);
const struct module *modules_at(const struct modules *all, const char *root);
const struct module *modules_around(const struct modules *all, const char *path);

/* Has any submodule of that git directory an object that it does not just borrow? */
bool modules_hold_objects(const char *admin);

/*
 * Gives `admin` a hard link to each file of objects in the git directory `source`, so that `git gc`
 * there takes none away. What cannot be linked stays borrowed.
 */
void modules_link_objects(const char *source, int admin);

void modules_done(struct modules *all);
