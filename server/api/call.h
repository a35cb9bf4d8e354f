/* One request, as its handlers see it. api.c has its stages. One thread has it at a time. */
#pragma once

#include <semaphore.h>

#include "server/audit/audit.h"
#include "server/server.h"

/* How a caller shows who it is, beyond the Authorization header. A dialect may set the texts. */
struct offered_identity {
    char *credential;           /* in place of that header's, or NULL */
    const char *guarded_method; /* of another request, for which the DPoP proof was made, or NULL */
    char *guarded_url;
    struct proof proof; /* valid, if it has an id */
};

/* The run from whose sandbox a connection comes. All is zero for any other connection. */
struct confined_connection {
    char *run;
    char *token;   /* that run's */
    int64_t ask_s; /* how long its asks may wait: 0 is the default, and -1 not at all */
};

/* How far a call has come. For api.c alone. */
struct call_progress {
    size_t stage;
    int64_t submitted_ms;
    sem_t *passed; /* posted when the stage is over, or NULL */
};

struct call {
    struct server *server;
    struct exchange *exchange;
    const struct route *route;

    /* What is asked. */
    char *id;      /* what the route's "*" stood for */
    json_t *body;  /* an object with none but the route's fields */
    json_t *query; /* the same for its parameters, as strings */
    json_t *form;  /* the same for a dialect whose body is a form */

    /* Who asks. `token` and `actor` may be a dead token's, and are NULL without one. */
    struct offered_identity offered;
    struct confined_connection confined;
    char *token;
    char *actor;
    int64_t now_s; /* renewed before each handler */
    const struct token_entry
        *bearer; /* live and open; the same, and not to be kept beyond the handler */

    /* The reply. A failure is in job.err. */
    unsigned status; /* 0 is 200 */
    json_t *reply;
    struct buf reply_text;              /* in its place: JSON that is written already */
    json_t *problem;                    /* more members for a failure, or NULL */
    void (*respond)(struct call *call); /* if set, sees to the reply of a call that succeeded */

    struct call_note *notes; /* see call_note */
    struct job job;
    struct waiter waiter;
    bool (*until)(struct call *call, bool last); /* see call_wait */
    struct call_progress progress;
};

/* What a handler on the reader's thread may use, since it has neither a lock nor a `bearer`. */
struct lookup {
    struct store *store; /* one snapshot, which has every change that was acknowledged */
    const char *scope;   /* from call_scope */
};

/* Who may call a route. Zero is the strictest level, so a row that forgets .access is closed. */
enum route_access {
    ACCESS_ADMIN_TOKEN, /* admin.token itself */
    ACCESS_ADMIN,       /* a token that is allowed admin:RIGHT */
    ACCESS_LEASE,       /* the lease of the run in the path */
    ACCESS_TOKEN,       /* any live token */
    ACCESS_PUBLIC,
};

/* How the routes of someone else's standard differ from ours. Each member may be NULL. */
struct dialect {
    int (*prepare)(struct call *call, struct error *err);   /* before the caller is known */
    int (*read_body)(struct call *call, struct error *err); /* sets `body`; there is no query */
    void (*refuse)(struct call *call);                      /* sends job.err */
};

struct route {
    const char *method;
    const char *path;
    enum route_access access;
    bool alone;  /* as in struct job; `read` may also set it there */
    bool urgent; /* taking power away needs it, so no rate limit or queue holds it back */
    bool relays; /* any method, path below this one, query and body, all of them unread */
    const char *right;
    const char *const *fields;
    const char *const *parameters;
    const struct dialect *dialect;
    size_t max_body_bytes; /* if more than the usual */

    /* May be NULL. Long work on the body alone, with no lock held. */
    int (*digest)(struct call *call, struct error *err);

    /* The handlers, in their order. Each may be NULL, and one that replies is the last. */

    /* Short work on memory, under the read lock. */
    int (*read)(struct call *call, struct error *err);
    /* On the reader's thread: reads the store, or much of memory under READING, a little at a time.
     */
    int (*lookup)(struct call *call, struct lookup lookup, struct error *err);
    /* Long work, as server/threads/background_jobs.h says, with no lock and no `bearer`. */
    int (*background_job)(struct call *call, struct error *err);
    /* On the writer's thread, in a transaction. */
    int (*write)(struct call *call, struct error *err);

    const char *refusal; /* the audit event for a refusal, if those are kept */
};

/* Takes `id`. Either that or `route` may be NULL. */
MUST_USE struct call *call_new(struct server *server, struct exchange *exchange,
                               const struct route *route, char *id);

/* One kind of value that a file's handlers keep with a call, from one stage to the next. */
struct note_kind {
    size_t size;
    void (*done)(void *note);
};

/* Borrows the call's note of this kind, which starts as zero. */
void *call_note(struct call *call, const struct note_kind *kind);

/* Never NULL. */
const struct dialect *call_dialect(const struct call *call);

/* Whether its route is only for admins or executors. */
bool call_is_trusted(const struct call *call);

/*
 * Holds the reply back until `until` gives true, as a struct waiter's poll does. If there is no
 * reply even then, the handlers after `read` give it.
 */
void call_wait(struct call *call, bool (*until)(struct call *call, bool last), int64_t timeout_ms);

/* How long a caller that waits for news is held: short enough for it to count as heard from. */
int64_t call_long_poll_ms(const struct call *call);

/* Sets a member of the reply, and takes the reference to `value`. */
void call_put(struct call *call, const char *key, json_t *value);
void call_put_decision(struct call *call, const struct decision *decision);

/* Sends `reply` or `reply_text`, as happens when there is no `respond`. */
void call_respond_json(struct call *call);

/* The URL by which the caller reaches `path`. The second makes it a member of the reply. */
MUST_USE char *call_url(const struct call *call, const char *path);
void call_put_url(struct call *call, const char *key, const char *path);

/* What follows `scheme` in the Authorization header. Empty if that has another. */
struct span call_authorization(const struct call *call, const char *scheme);

/* ERR_USAGE unless the body has this media type. */
MUST_USE int call_require_type(const struct call *call, const char *type, struct error *err);

struct author call_author(const struct call *call);

/* For the bearer, under today's policy. */
MUST_USE int call_require(const struct call *call, enum action action, const char *resource,
                          struct error *err);
bool call_may(const struct call *call, enum action action, const char *resource);

/* The token whose subtree the bearer may see and end, or NULL if it has admin:tokens. */
const char *call_scope(const struct call *call);

/* A query parameter that is a whole number. *out is left alone if it is missing. */
MUST_USE int call_number(const struct call *call, const char *name, int64_t *out,
                         struct error *err);

/* The size of a page, from `limit`. */
MUST_USE int call_limit(const struct call *call, size_t *out, struct error *err);

/* A field that is an absolute path, in normal form. The caller owns it. */
MUST_USE int call_path(const struct call *call, const char *key, enum presence presence, char **out,
                       struct error *err);

/* The field "repo", which must be the bearer's if it has one, and is by default. May give NULL. */
MUST_USE int call_repo(const struct call *call, char **out, struct error *err);

/* The same for any token's claim and an untrusted path. Either may be NULL. */
MUST_USE int call_settle_repo(const char *claimed, const char *named, char **out,
                              struct error *err);

/*
 * Adds the rights of the repository's writ.json: those of the run that the connection is confined
 * to, else those in the field or parameter "project". The server never opens the file.
 */
MUST_USE int call_project(const struct call *call, struct rights *out, struct error *err);

/* Holds the connection's later requests to this run. */
void call_confine(struct call *call, const struct run *run, int64_t ask_s);

void call_free(struct call **call);
