/* The submodules that are set up in a checkout, as git records them on disk. Starts no process. */
#pragma once

#include "base/error.h"

/* Paths are absolute and real. */
struct module {
    char *place; /* its git directory, from the checkout's: "modules/a" or "modules/a/modules/b" */
    char *admin; /* the same, in full */
    char *root;  /* its files, whose `.git` names `admin`; NULL if they are not checked out */
};

/* A submodule comes before those that are nested in it. */
struct modules {
    struct module *items;
    size_t count;
};

/* Appends those of the checkout at `root`, whose real git directory is `admin`. */
MUST_USE int modules_read(const char *admin, const char *root, struct modules *out,
                          struct error *err);

void modules_done(struct modules *all);
