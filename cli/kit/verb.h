/* What a verb of `writ` is. Each lives in a file of its own, and cli/verbs.c lists them. */
#pragma once

#include "cli/kit/arguments.h"

/* `writ run` has statuses of its own. */
enum status {
    STATUS_DONE,
    STATUS_REFUSED,
    STATUS_USAGE,
    STATUS_UNREACHABLE,
    STATUS_NEEDS_APPROVAL,
};

struct verb {
    const char *name;     /* one word or two: "ps", "token mint" */
    const char *summary;  /* one line */
    const char *details;  /* whole lines */
    const char *examples; /* whole lines */
    struct verb_syntax syntax;
    bool host_only;    /* it is about the host or its server, which a run cannot see */
    bool leaves_files; /* so `writ gc` follows it when one is due */

    /* Gives the exit status, or -1 with an error. */
    int (*run)(const struct arguments *arguments, struct error *err);

    /* If set, takes the place of output_failure. `arguments` has whatever could be parsed. */
    int (*fail)(const struct arguments *arguments, const struct error *cause);
};

/* The verbs for one job, under a heading of `writ --help`. */
struct verb_section {
    const char *title;
    const struct verb *const *verbs; /* ends in NULL */
};

/* Counts through `sections`, which end in a row of zeros. NULL past the last verb. */
const struct verb *verb_at(const struct verb_section *sections, size_t index);

/* NULL if there is none. */
const struct verb *verb_named(const struct verb_section *sections, const char *name);
