/*
 * Stage 5, supervise: serve the live command, and end its whole tree on a revocation, an expiry or
 * a lost right. Nothing here waits for the server, for git or for the front.
 */
#pragma once

#include "executor/run/launch.h"

struct supervised {
    struct ending ending;
    const struct sandbox_end *command; /* in the sandbox; NULL in the zero value */
    int64_t wall_ms;
    bool may_publish; /* it ended by itself, or by its --timeout */
    struct denials denials;
};

/* For a command that has started. Returns with the tree dead. */
MUST_USE struct supervised run_supervise(const struct order *order, const struct caller *caller,
                                         const struct verified *verified,
                                         const struct admitted *admitted,
                                         const struct prepared *prepared,
                                         const struct launched *launched);

/*
 * For a session's command that has left processes behind, once its caller has the report: the run
 * lasts as long as they do, and they end as it would have.
 */
void run_linger(const struct admitted *admitted, const struct prepared *prepared,
                const struct launched *launched);

void supervised_done(struct supervised *supervised);
