/* A manifest as bwrap's options, in the forms that version 0.8 knows. */
#pragma once

#include "base/error.h"
#include "executor/manifest/manifest.h"

/*
 * Appends the options, and for each mount the identity of the host's file that they bind or cover,
 * or "". What bwrap cannot enforce is ERR_UNSUPPORTED. Changes nothing on the host.
 */
MUST_USE int bubblewrap_arguments(const struct manifest *manifest, struct strings *out,
                                  struct strings *files, struct error *err);

/* The host's directory that holds this mount's path, if that is a private one of ours; or NULL. */
const struct mount *bubblewrap_private_outer(const struct manifest *manifest,
                                             const struct mount *mount);
