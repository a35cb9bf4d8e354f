/*
 * The console's files, which are those of web/ as they were when the program was built.
 *
 * The sign-in code is in the link's fragment, which a browser does not send, and the server keeps
 * only its hash. The page sends its token as a bearer, so there is no cookie for another site to
 * use. The content security policy allows only these files, and Trusted Types stop any string from
 * becoming markup.
 */
#pragma once

#include "server/http/http.h"

/* Replies and gives true if the request is for one of them, or for a path that leads there. */
bool pages_serve(struct exchange *exchange);
