/* A verb's server and credential together. */
#pragma once

#include "cli/kit/arguments.h"
#include "client/client.h"

/* What to do when neither --token-file nor $WRIT_TOKEN gives a credential, outside a run. */
enum fallback {
    FALLBACK_NONE,
    FALLBACK_ADMIN,         /* use the login, else admin.token, and start the server if none runs */
    FALLBACK_ADMIN_RUNNING, /* the same, but start nothing */
};

struct session {
    struct client *client;
    char *token;
    const char *source; /* where the token came from, for people */
    bool told_of_trust; /* the user has heard, or will, that writ.json waits for trust */
    bool is_fallback;   /* it is admin.token */
};

/* *out needs session_done even after a failure. */
MUST_USE int session_open(const struct arguments *arguments, enum fallback fallback,
                          struct session *out, struct error *err);

/* Reads admin.token again if that is the credential, since the server replaces it in time. */
MUST_USE int session_refresh(struct session *session, struct error *err);

/* client_call with the session's token as the bearer. */
MUST_USE int session_call(struct session *session, struct client_request request, json_t **out,
                          struct error *err);
MUST_USE int session_get(struct session *session, const char *path, json_t **out,
                         struct error *err);
MUST_USE int session_post(struct session *session, const char *path, const json_t *body,
                          json_t **out, struct error *err);

void session_done(struct session *session);
