/*
 * How much of the host's files a program needs: the installation that it is part of, or only
 * itself. Paths are absolute and real, unless a function says otherwise.
 */
#pragma once

#include "policy/decide/path_judge.h"

/* Both are borrowed. What is found is added to `found`. */
struct installations {
    const struct path_bounds *bounds;
    struct toolchains *found;
};

/* In a checkout of the repository or in $WRIT_HOME, where a run may have written. */
bool installations_is_runs(const struct path_bounds *bounds, const char *path);

/* In a directory that every sandbox has, and outside /usr/local. */
bool installations_is_distributed(const char *path);

/* The home, a folder above it or above the repository, or one that many programs share. */
bool installations_is_too_broad(const struct path_bounds *bounds, const char *directory);

/* Whether every run has the path, or it has been added. */
bool installations_has(const struct installations *search, const char *path);

void installations_add_path(const struct installations *search, const char *path);

/*
 * Adds the installation whose programs lie in `directory`. False if the directory's links could
 * lead to further ones.
 */
bool installations_add_around(const struct installations *search, const char *directory);

/* For a directory that a variable such as JAVA_HOME names, which needs no further sign. */
void installations_add_named(const struct installations *search, const char *directory);

/* Adds a program and its installation. */
void installations_add_program(const struct installations *search, const char *program);

/* Adds a Python interpreter and its standard library, but no package. False for any other file. */
bool installations_add_bare_python(const struct installations *search, const char *program);

/*
 * Follows `path`, which is absolute, and appends the links on its way and last the file. False if
 * that is missing, or if a run could have laid the way.
 */
bool installations_follow(const struct path_bounds *bounds, const char *path, struct strings *way);

/* Adds the links of such a way. */
void installations_add_links(const struct installations *search, const struct strings *way);

bool installations_is_program(const char *path);
