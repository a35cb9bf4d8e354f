/* Stage 2, admit: have the server accept the command, with an approval where it needs one. */
#pragma once

#include "executor/backends/spare_sandbox.h"
#include "executor/gateway/inquiries.h"
#include "executor/lease/lease.h"
#include "executor/protocol/caller.h"
#include "executor/protocol/denials.h"
#include "executor/run/verify.h"

/* The zero value is empty. It needs admitted_done even after a failure. */
struct admitted {
    struct lease *lease;
    struct spare_sandbox *spare; /* a sandbox that was begun meanwhile, or NULL */
    struct early_socket socket;
    struct denials denials;
};

/* Work of a later stage that is done while the server decides, and dropped unless it admits. */
struct head_start {
    void (*begin)(void *context); /* may be called again before `drop` */
    void (*drop)(void *context);
    void *context;
};

/* `in_session` is for a session's command. */
MUST_USE int run_admit(const struct order *order, const struct outer_run *outer,
                       const struct caller *caller, const struct verified *verified,
                       const struct head_start *in_session, struct admitted *out,
                       struct error *err);

void admitted_done(struct admitted *admitted);
