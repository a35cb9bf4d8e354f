// The resource of `secret`: NAME for all that a key can do, or NAME METHOD PATH for one route.
//
// Servers agree on what a *plain* segment of a path means: printable ASCII without % ; \ ? # or *,
// however it is percent-encoded, that is not empty, starts with no space, and ends in no space or
// dot. From the first segment that is not plain, a request's path is *doubtful*: it could be any
// path below the plain segments before it. A pattern has only plain segments and wildcards.
//
// In normal form a plain segment has no escape but %20 and %2F, a doubtful part is as it was sent,
// and there is no final slash. A request's method is "*" if the upstream might take it for another.
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Stands for %2F, which some servers read as a slash. Among wildcards only "**" matches it. */
#define ROUTE_ENCODED_SLASH '\x1f'

/* A pattern or a request, taken apart. */
struct secret_route {
    struct span name;
    struct span method;   /* empty for NAME alone */
    struct buf plain;     /* the plain segments, decoded, each after a slash */
    struct span doubtful; /* the rest of a request's path */
};

/* Each borrows from untrusted `text`, and fails with ERR_USAGE. *out starts as zero. */
MUST_USE int secret_route_read_pattern(const char *text, struct secret_route *out,
                                       struct error *err);
MUST_USE int secret_route_read_request(const char *text, struct secret_route *out,
                                       struct error *err);

/* Refuses a request whose path some server could read as climbing with "..". */
MUST_USE int secret_route_check_below(const char *request, struct error *err);

/* Appends the normal form. */
void secret_route_spell(const struct secret_route *route, struct buf *out);

/* Whether the broker passes it on. */
bool secret_route_knows_method(struct span method);

/* The secret's name in a pattern or a request. */
struct span secret_route_name(const char *text);

/*
 * The pattern as a path, NAME/METHOD/PATH, which is how the automaton compares it. NULL if it can
 * match nothing. The caller owns it. The second turns such a path back into a request.
 */
MUST_USE char *secret_route_to_path(const char *pattern);
void secret_route_add_example(const char *path, struct buf *out);

void secret_route_done(struct secret_route *route);
