/* Finding records in the audit log, a bounded stretch at a time. For the reader's thread. */
#pragma once

#include "server/audit/audit.h"
#include "server/audit/search_text.h"

/* A kind that stands for every record that tells of something refused. */
#define AUDIT_KIND_REFUSED "refused"

/* The zero value matches every record. */
struct audit_filter {
    char *actor;              /* who acted, or whose token it concerns; "*" is any text */
    char *subtree;            /* the same for a token and its descendants */
    struct search_text *text; /* anywhere in the record */
    struct strings kinds;     /* events, or their parts before the dot, or AUDIT_KIND_REFUSED */
    int64_t since_s;
    int64_t until_s; /* 0 is for ever */
};

struct audit_search {
    const struct audit_filter *filter;
    int64_t position; /* the last record looked at, which audit_search moves */
    bool newest_first;
    size_t limit;
    void (*found)(void *context, const struct audit_row *row); /* is given each that matches */
    void *context;

    /* Set by audit_search. */
    int64_t first; /* of the whole log */
    int64_t last;
    bool more; /* to look at, whether or not any was found */
};

MUST_USE int audit_search(struct store *store, struct audit_search *search, struct error *err);

void audit_filter_done(struct audit_filter *filter);
