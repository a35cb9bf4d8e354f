/* Patterns as one finite automaton, which finds a resource that tells them apart. */
#pragma once

#include <stdint.h>

#include "policy/pattern/action.h"

/* Zero is what running out of budget gives, and callers treat it as the unsafe answer. */
enum finding { FINDING_UNKNOWN, FINDING_NONE, FINDING_EXAMPLE };

enum goal {
    GOAL_FIRST_ALONE, /* the first pattern matches, and no other does */
    GOAL_SHARED,      /* the first pattern matches, and so does another */
};

enum automaton_node_kind {
    NODE_BYTE,
    NODE_ONE,      /* any byte but the separator */
    NODE_PART,     /* any number of those */
    NODE_ANY,      /* any bytes */
    NODE_OPTIONAL, /* the next two nodes may be left out */
    NODE_END,
};

struct automaton_node {
    enum automaton_node_kind kind;
    char byte;
};

/* The zero value, with `syntax` set, has no pattern. */
struct automaton {
    enum syntax syntax;
    struct automaton_node *nodes;
    size_t node_count;
    size_t first_count; /* how many belong to the first pattern */
};

/* A pattern in normal form; a path comes without its anchor, and a route as a path. */
void automaton_add(struct automaton *automaton, const char *pattern);

bool automaton_reads_paths(const struct automaton *automaton);

/* What divides a resource of this syntax into parts; NUL if nothing does. */
char automaton_separator(const struct automaton *automaton);

/*
 * Appends to *example a resource that meets the goal: the first of the `hints` (which end in NULL)
 * that does, else a shortest one. The work is taken off *budget.
 */
enum finding automaton_search(const struct automaton *automaton, enum goal goal,
                              const char *const *hints, size_t *budget, struct buf *example);

void automaton_done(struct automaton *automaton);
