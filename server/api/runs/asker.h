/* Who puts a question to the server, and the reply that it gets. */
#pragma once

#include "server/api/call.h"

/* Borrows from the state. */
struct asker {
    const struct token_entry *entry;
    const struct run *run; /* if it came by its lease, or from its sandbox to the broker */
    struct judge judge;
    struct author author;
};

/* The bearer, or the run whose lease the call has. */
MUST_USE int asker_find(const struct call *call, struct asker *out, struct error *err);

/* `approval` may be NULL. */
void asker_reply(struct call *call, const struct decision *decision,
                 const struct approval *approval);
