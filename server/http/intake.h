/* Taking a request in, within the limits on bodies: the library's callbacks for one exchange. */
#pragma once

#include "server/http/exchange.h"

/* Each `worker` is the struct http_worker of the daemon, and each *state what intake_begin gave. */
void *intake_begin(void *worker, const char *target, struct MHD_Connection *socket);
enum MHD_Result intake_continue(void *worker, struct MHD_Connection *socket, const char *path,
                                const char *method, const char *version, const char *data,
                                size_t *data_len, void **state);
void intake_end(void *worker, struct MHD_Connection *socket, void **state,
                enum MHD_RequestTerminationCode code);
