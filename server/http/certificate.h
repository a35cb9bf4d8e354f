/* The certificate that TLS is served with, which follows its files. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct certificate;

/* Both files are PEM, and may be the same. The paths are borrowed. */
MUST_USE int certificate_open(const char *chain_path, const char *key_path,
                              struct certificate **out, struct error *err);

/* Takes up what the files hold now. A bad pair is logged, and the last good one stays. */
void certificate_refresh(struct certificate *certificate);

/* Gives a GnuTLS session the present one, before its handshake. Safe in any thread. */
void certificate_attach(const struct certificate *certificate, void *session);

/* Whether the present one is for this name or address. Safe in any thread. */
bool certificate_covers(const struct certificate *certificate, const char *host);

/* After the last session has ended. */
void certificate_free(struct certificate **certificate);
