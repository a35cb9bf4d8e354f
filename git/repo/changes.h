/* Git's raw diffs, parsed. An entry is "MODE ID", with zeros for a path that is absent. */
#pragma once

#include "git/repo/git.h"
#include "git/repo/refs.h"

#define CHANGES_MAX_COUNT 2000000

/* Options that make any of git's diff commands report every path, as it is. */
#define CHANGES_OPTIONS "--raw", "-z", "--no-abbrev", "--no-renames", "--ignore-submodules=none"

struct change {
    char *commit; /* NULL unless the diff names commits */
    char *path;
    char *old; /* in the first parent */
    char *new;
};

struct changes {
    struct change *items;
    size_t count;
};

/* Runs a diff command that has CHANGES_OPTIONS, and appends all but its unmerged paths. */
MUST_USE int changes_read(const struct git *git, const char *const arguments[], struct span input,
                          struct changes *out, struct error *err);

/* The same between two commits or trees. NULL is the empty tree. */
MUST_USE int changes_between(const struct git *git, const char *from, const char *to,
                             struct changes *out, struct error *err);

/* git_start_ahead for a changes_between of objects that are there already. */
void changes_start_ahead(const struct git *git, const char *from, const char *to);

/* changes_read between a commit, or NULL, and the index. */
MUST_USE int changes_staged(const struct git *git, const char *commit, struct changes *out,
                            struct error *err);

/* Appends a copy of each, as made by `commit`, which may be NULL. */
void changes_copy(const struct changes *changes, const char *commit, struct changes *out);

/* Appends each path with its new entry, and sorts them. */
void changes_tabulate(const struct changes *changes, struct refs *out);

void changes_done(struct changes *changes);

const char *entry_id(const char *entry);
bool entry_is_absent(const char *entry);
bool entry_is_gitlink(const char *entry);
