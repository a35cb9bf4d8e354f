/* The files and variables by which programs in a sandbox find hosts and trust them. */
#pragma once

#include "executor/egress/wire/endpoint.h"
#include "executor/manifest/manifest.h"
#include "policy/decide/grant.h"

/*
 * Makes /etc/resolv.conf name `resolver` alone. *source is the file on the host, below `directory`,
 * which other runs with that resolver share.
 */
MUST_USE int host_files_add_resolver(struct manifest *manifest, const char *directory,
                                     const struct endpoint *resolver, char **source,
                                     struct error *err);

/* Leaves in /etc/hosts only what stays inside, so that other names come to the resolver. */
MUST_USE int host_files_add_hosts(struct manifest *manifest, const char *directory,
                                  struct error *err);

bool host_files_names_authority(const char *variable);

/* Passes on the certificate authorities that this process's own variables name. */
MUST_USE int host_files_add_authorities(struct manifest *manifest, const struct grant *grant,
                                        const char *directory, struct error *err);
