/* Policies from files and from the server, for the `policy` verbs. */
#pragma once

#include "base/formats/document.h"
#include "cli/kit/session.h"
#include "policy/document/policy.h"

/* A valid policy. Each function that fills one leaves it in need of loaded_policy_done. */
struct loaded_policy {
    struct document document; /* only its root, if it came from the server */
    struct policy *policy;
    struct policy *managed; /* or NULL */
};

/* A wrong file gets its line and column. */
MUST_USE int policies_read(const char *path, struct loaded_policy *out, struct error *err);

/* Version 0 is the current one. */
MUST_USE int policies_fetch(struct session *session, int64_t version, struct loaded_policy *out,
                            struct error *err);

/*
 * The file at `path`, with no server, or the live policy with the managed one if that is NULL.
 * --managed-policy names a file for the managed one.
 */
MUST_USE int policies_open(const struct arguments *arguments, const char *path,
                           struct loaded_policy *out, struct error *err);

void loaded_policy_done(struct loaded_policy *loaded);

/* "7", or "v7". False for anything else. */
bool policies_version(const char *text, int64_t *out);

struct policy_change {
    /* Changes the current policy and says what it did. An empty note means that it did nothing. */
    int (*edit)(void *context, json_t *document, struct buf *note, struct error *err);
    void *context;
};

/*
 * Applies the change, and again to the newer policy whenever someone else was first, unless
 * --if-version names another. Prints the outcome.
 */
MUST_USE int policies_change(struct session *session, const struct arguments *arguments,
                             struct policy_change change, struct error *err);

/* Rules with one item in each list. The zero value has none. */
struct clauses {
    struct written_rule *items;
    size_t count;
};

/* From the operands EFFECT RIGHT... or EFFECT ACTION RESOURCE, --actor, --when, --repo and
 * --reason. */
MUST_USE int clauses_from_arguments(const struct arguments *arguments, struct clauses *out,
                                    struct error *err);
void clauses_done(struct clauses *clauses);
