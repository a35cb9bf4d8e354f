/* Stage 6, publish: move the commits that are left to the real branch, on a fresh decision. */
#pragma once

#include "executor/run/standing.h"
#include "executor/run/supervise.h"

/* The zero value is that of a run with nothing to publish. */
struct published {
    struct publication publication; /* of the whole run */
    struct denials denials;
    struct strings lost;  /* uncommitted work that the command removed or reverted */
    bool commits_refused; /* this command's own commits are not published */
    bool commit_stopped;  /* it failed, since Writ stopped its last commit */
    bool overtaken;       /* the server ended the run meanwhile */
    struct ending ending; /* and then why */
    bool is_surveyed;     /* for --standing */
    struct leftover_work leftover_work;
};

/* For a run that Writ stopped, it only reports that the commits are kept. */
MUST_USE struct published run_publish(const struct order *order, const struct caller *caller,
                                      const struct admitted *admitted,
                                      const struct prepared *prepared,
                                      const struct supervised *supervised);

void published_done(struct published *published);
