/* One request on its way through the server. Only one thread has it at a time. */
#pragma once

#include <semaphore.h>

#include "server/audit/audit.h"
#include "server/server.h"

struct call {
    struct server *server;
    struct exchange *exchange;
    const struct route *route;
    char *id;              /* what the route's "*" stood for */
    json_t *body;          /* an object with none but the route's fields */
    json_t *query;         /* the same for its parameters, as strings */
    struct policy *policy; /* what `digest` made of the body, or NULL */

    /* What a dialect may find before the caller is known. Each may be NULL. */
    json_t *form;
    char *credential;           /* in place of the Authorization header's */
    const char *guarded_method; /* of another request, for which a DPoP proof was made */
    char *guarded_url;

    /* The run from whose sandbox the connection comes, and that run's token. Else NULL. */
    char *confined_run;
    char *confined_token;
    int64_t confined_ask_s; /* how long its asks may wait: 0 is the default, and -1 not at all */

    /* Whom the credential was issued to, dead or alive. NULL without a token. */
    char *token;
    char *actor;
    struct proof proof; /* valid, if it has an id */

    /* Renewed before each handler, and not to be kept beyond it. */
    int64_t now_s;
    const struct entry *bearer; /* live and open */

    /* The outcome. A failure is in job.err. */
    unsigned status; /* 0 is 200 */
    json_t *reply;
    struct buf reply_text; /* in its place: JSON that is written already */
    json_t *problem;       /* more members for a failure, or NULL */
    char etag[24];
    void (*respond)(struct call *call); /* if set, sees to the reply of a call that succeeded */
    struct transfer *transfer;          /* for the broker, once the call has succeeded */
    char *secret_route;                 /* what the broker is asked for, as a resource */
    char *approval;                     /* the id of the one for which that is held, or NULL */
    struct git_push *push;              /* what git sends through the broker, or NULL */
    int64_t push_deadline_ms;           /* until when its commits may yet be published */
    struct subscriber *subscriber;      /* for the events, once the call has succeeded */

    struct job job;
    int64_t submitted_ms;
    sem_t *written; /* posted once the writer has done with it, or NULL */
    struct waiter waiter;
    bool (*until)(struct call *call, bool last);
    struct strings awaited_runs;
    json_t *ending; /* for unsaved_hold, should it come to that */
    bool only_ends; /* that is the whole change, and the reply is ready */
};

/* Who may call a route. Zero is the strictest level, so a row that forgets .access is closed. */
enum access {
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
    enum access access;
    bool alone;  /* as in struct job; `read` may also set it there */
    bool urgent; /* taking power away needs it, so no rate limit or queue holds it back */
    bool relays; /* any method, path below this one, query and body, all of them unread */
    const char *right;
    const char *const *fields;
    const char *const *parameters;
    const struct dialect *dialect;
    size_t max_body_bytes; /* if more than the usual */

    /* May be NULL. Under the read lock, before the body is parsed. True if it has the reply. */
    bool (*recall)(struct call *call);
    /* May be NULL. Long work on the body alone, done as an errand before all else. */
    int (*digest)(struct call *call, struct error *err);
    /* Under the read lock. If it replies or waits, that is all. */
    int (*read)(struct call *call, struct error *err);
    /* Otherwise on the writer's thread, in a transaction. */
    int (*write)(struct call *call, struct error *err);
    /* In place of `write`, for long work: as server/threads/background_jobs.h says, and with no
     * `bearer`. */
    int (*errand)(struct call *call, struct error *err);
    const char *refusal; /* the audit event for a refusal, if those are kept */
};

/* Its route is NULL if there is none. */
MUST_USE struct call *call_new(struct server *server, struct exchange *exchange);

/* Never NULL. */
const struct dialect *call_dialect(const struct call *call);

/* Whether its route is only for admins or executors. */
bool call_is_trusted(const struct call *call);

/*
 * Holds the reply back until `until` gives true, as a struct waiter's poll does. If there is no
 * reply even then, the route's `write` gives it.
 */
void call_wait(struct call *call, bool (*until)(struct call *call, bool last), int64_t timeout_ms);

/* How long a caller that waits for news is held: short enough for it to count as heard from. */
int64_t call_long_poll_ms(const struct call *call);

/* Sets a member of the reply, and takes the reference to `value`. */
void call_put(struct call *call, const char *key, json_t *value);
void call_put_decision(struct call *call, const struct decision *decision);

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
