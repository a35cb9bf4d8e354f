/* The parts of a request for an upstream. */
#pragma once

#include "server/api/call.h"
#include "server/broker/git_http.h"

#define RELAY_PATH "/v1/broker/"

/* What follows the secret's name, as it was sent. */
const char *relay_path(const struct call *call);

/* What stands where the upstream expects its key. */
struct span relay_credential(const struct call *call);

enum git_request relay_git_classify(const struct call *call);
