/* writd's command line. */
#pragma once

#include "server/common/rate.h"
#include "server/housekeeping/audit_maintenance.h"
#include "server/http/listener.h"

/* Its strings are borrowed from the command line and the environment. */
struct server_options {
    bool help;
    bool version;
    bool move;
    const char *restore; /* a backup's path, or NULL */
    const char *keys;    /* "keep", "revoke" or NULL */
    bool replace;

    const char *listen; /* or NULL */
    struct listen_address address;
    const char *tls_cert; /* paths, or both NULL */
    const char *tls_key;
    int64_t lease_ms; /* a whole number of seconds */
    int64_t request_timeout_ms;
    struct retention retention;
    bool unconfined;
    bool log_json;
    bool log_requests;
    struct rate token_rate;
    struct rate failure_rate;
    const char *managed_policy; /* a path, or NULL for the one that the store remembers */
    const char *store;          /* a PostgreSQL URL, or NULL for SQLite */
    bool store_is_private;      /* it was no argument, so it may hold a password */
    int64_t max_lag_ms;
};

/* Fails with ERR_USAGE. */
MUST_USE int options_parse(int argc, char **argv, struct server_options *out, struct error *err);

void options_print_help(void);
