/* The four requests of git's smart HTTP protocol, which are all that a git secret carries. No I/O.
 */
#pragma once

#include "base/error.h"
#include "base/strings.h"

enum git_request { GIT_NONE, GIT_LIST_TO_FETCH, GIT_FETCH, GIT_LIST_TO_PUSH, GIT_PUSH };

/* Takes each in one spelling only. `path` and `query` are untrusted, and as they were sent. */
enum git_request git_http_classify(const char *method, const char *path, const char *query);

/* Whether a server might take the request for part of a push, in whatever spelling. */
bool git_http_may_push(const char *method, const char *path, const char *query);

/* Whether a client's header goes to the remote. */
bool git_http_passes_header(enum git_request request, const char *name);

/* The line of the Content-Type that the remote is sent in place of the client's, or NULL. */
const char *git_http_type_header(enum git_request request);

/* What follows "Basic" for a key, which is USER:PASSWORD or a token. Free it with secret_free. */
MUST_USE char *git_http_basic(const char *key);

/* The part of such a key that is secret. */
const char *git_http_password(const char *key);
