/*
 * Which servers to talk to, and whom to trust for them. The system's file has the last word. Then
 * come $WRIT_URL, what `writ login` saved, and the socket in $WRIT_HOME.
 */
#pragma once

#include "client/address.h"

#define DESTINATION_SYSTEM_FILE "/etc/writ/client.json"
#define DESTINATION_MAX_SERVERS 16

/* Inside a run, this leads to the server that admitted the run. */
#define DESTINATION_GATEWAY "/run/writ/writd.sock"

/* The zero value is safe to pass to destination_done, which *out needs even after a failure. */
struct destination {
    struct address servers[DESTINATION_MAX_SERVERS]; /* of one installation */
    size_t count;
    char *urls;        /* all of them, as $WRIT_URL would have them */
    char *authorities; /* PEM, or NULL for the system's */
    bool pinned;       /* by the system's file, or by a run: no server may be started */
    bool logged_in;    /* the saved token is for these servers */
};

/* `urls` and `ca_file` may be NULL. They take the place of $WRIT_URL and $WRIT_CA_FILE. */
MUST_USE int destination_load(const char *urls, const char *ca_file, struct destination *out,
                              struct error *err);

/* The socket in $WRIT_HOME, whatever else is set. */
MUST_USE int destination_local(struct destination *out, struct error *err);

/* $WRIT_CA_FILE as it must be passed on to a `writ` in another directory, or NULL. */
MUST_USE char *destination_ca_variable(void);

void destination_copy(const struct destination *destination, struct destination *out);
void destination_done(struct destination *destination);
