/* The head of a request, read more strictly than libmicrohttpd does. */
#pragma once

#include <microhttpd.h>

#include "server/http/http.h"

/* Refuses a head that two readers could take differently. *length is 0 unless it is declared. */
MUST_USE int head_check(struct MHD_Connection *socket, int64_t *length, struct error *err);

/* As http_query. */
MUST_USE int head_query(struct MHD_Connection *socket,
                        int (*visit)(void *context, const char *name, const char *value,
                                     struct error *err),
                        void *context, struct error *err);
