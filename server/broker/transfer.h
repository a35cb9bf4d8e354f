/* One request to an upstream with the real key, and its reply on the way back to the client. */
#pragma once

#include <curl/curl.h>

#include "server/approval/authority.h"
#include "server/broker/binding.h"
#include "server/broker/git_http.h"
#include "server/http/stream.h"

struct transfer {
    char *token;  /* the id of the token that asked */
    char *secret; /* the name */
    char *key;
    CURL *curl;
    char *route;                /* the resource that was judged */
    struct authority authority; /* of the approval that this request waited for, or zero */
    enum git_request git;
    char *basic; /* the key as it is sent, where that is encoded; else NULL */
    struct curl_slist *headers;
    struct buf body;
    unsigned attempts; /* counted only for a request that must not be repeated */
    char failure[CURL_ERROR_SIZE];

    struct exchange *exchange;    /* until the reply begins */
    struct strings reply_headers; /* a name, its value, and so on */
    bool encoded;                 /* as one of those says */
    struct stream *stream;        /* from then on */
    struct buf held;              /* as mask_apply left it */
    bool paused;
    bool awaits_capabilities; /* of a remote to push to, which are changed on their way */
};

struct transfer_plan {
    const char *token;
    const char *credential; /* the token's text, which must not go upstream */
    const char *secret;
    const char *key;
    const struct binding *binding;
    const char *url;
    const char *route;
    struct authority authority;
    enum git_request git; /* GIT_NONE unless the secret is for git */
};

/* Takes the exchange's body. It sends nothing and replies nothing until libcurl drives it. */
MUST_USE int transfer_new(const struct transfer_plan *plan, struct exchange *exchange,
                          struct transfer **out, struct error *err);

/* Goes on with a paused one if the client has read enough. */
void transfer_resume(struct transfer *transfer);

bool transfer_is_abandoned(struct transfer *transfer);

/* Each ends the reply: as libcurl says that it went, or for a cause of the caller's. */
void transfer_conclude(struct transfer *transfer, CURLcode result);
void transfer_cut(struct transfer *transfer, const struct error *why);

void transfer_free(struct transfer **transfer);
