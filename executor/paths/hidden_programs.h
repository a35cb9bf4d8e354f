/* Programs that run outside and that a sandbox would not show, and the flags that show them. */
#pragma once

#include "policy/decide/path_judge.h"

/* Those that one remedy serves. */
struct hidden_group {
    struct strings programs; /* as PATH spells them */
    char *flags;             /* for a mint; NULL if a rule denies them, which no flag mends */
    char *instead;           /* the first program that would run in the place of one; or NULL */
};

/* Set `judge`, whose bounds have their toolchains, and leave the rest zero. */
struct hidden_programs {
    struct path_judge *judge; /* borrowed */
    bool only_replaced;       /* leave out those that have no namesake further on in PATH */
    struct hidden_group *groups;
    size_t count;
};

/* `command` is an absolute path, or a name to look for in this process's PATH. */
void hidden_programs_check(struct hidden_programs *hidden, const char *command);

/* Checks the programs of PATH: all of them, or for `only_replaced` those in a hidden directory. */
void hidden_programs_check_all(struct hidden_programs *hidden);

/* What is hidden and what to do, each as one line that the caller owns. */
MUST_USE char *hidden_group_describe(const struct hidden_group *group);
MUST_USE char *hidden_group_remedy(const struct hidden_group *group);

void hidden_programs_done(struct hidden_programs *hidden);
