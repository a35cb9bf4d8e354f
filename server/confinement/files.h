/* Which files and sockets the server may reach, by Landlock. */
#pragma once

#include "base/error.h"

struct server;

MUST_USE int files_restrict(const struct server *server, struct error *err);
