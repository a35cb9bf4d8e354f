/* Reading the audit log from the server, page by page. */
#pragma once

#include "cli/kit/session.h"

#define AUDIT_PAGE_RECORDS 1000

struct audit_reader {
    struct session *session;
    struct buf query; /* more parameters, each after an "&" */
    int64_t after;    /* the place in the log, which each page moves */
    int64_t first;    /* the oldest record that the server had, at the last page */
    bool more;
    bool found_any;
};

/* Gives up to `most` records, and maybe none even if there are `more`. The caller owns the list. */
MUST_USE int audit_reader_next(struct audit_reader *reader, bool newest_first, int64_t most,
                               json_t **out, struct error *err);

void audit_reader_done(struct audit_reader *reader);
