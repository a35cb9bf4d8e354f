/*
 * What a checkout has outside git that a worktree needs in order to build and test.
 *
 * A folder that is installed later is offered to the next run if it lies at the root or beside a
 * tracked file. When a worktree gets a build directory, its tracked files are made newer than all
 * in it, so that the main checkout's products do not pass for the worker's.
 */
#pragma once

#include "executor/workspace/inherit/reporter.h"
#include "executor/workspace/origins/origins.h"

#define OFFERS_INCLUDE_FILE ".worktreeinclude"

enum offer_kind {
    OFFER_PACKAGES, /* a dependency folder that a package manager fills */
    OFFER_SHARED,   /* one that writ.json names, perhaps with a build's products in it */
    OFFER_INCLUDED, /* no dependency folder, so its secrets are left out */
};

struct offer {
    char *path; /* from the root */
    enum offer_kind kind;
};

/* The zero value is empty. */
struct offers {
    struct offer *items;
    size_t count;
};

/* Borrowed. */
struct offer_search {
    struct origins *origins; /* of the worktree that is to take them */
    const char *checkout;
    const struct reporter *reporter;
    const struct strings *only; /* the directories to list, with none below them; NULL for all */
    bool takes_all;             /* whatever git ignores */
};

MUST_USE int offers_find(const struct offer_search *search, struct offers *out, struct error *err);

/* Appends the directories in which a dependency folder may yet appear. */
void offers_list_places(const struct tracked *index, struct strings *out);

/* Of what decides the offers, apart from the checkout's directories. */
MUST_USE char *offers_stamp_rules(struct origins *origins, const char *checkout);

MUST_USE char *offers_stamp_directories(const char *checkout, const struct strings *watched);

/* Whether the path, which is from the root, must be left out of an OFFER_INCLUDED. */
bool offers_withhold(void *origins, const char *path);

void offers_done(struct offers *offers);
