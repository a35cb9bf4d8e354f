/* The console's files, which are those of web/ as they were when the program was built. */
#pragma once

#include "server/http/http.h"

/* Replies and gives true if the request is for one of them, or for a path that leads there. */
bool pages_serve(struct exchange *exchange);
