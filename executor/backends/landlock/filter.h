/*
 * A second seccomp filter, for what namespaces would have made harmless. It refuses some calls, and
 * holds others for the warden.
 */
#pragma once

#include "base/buf.h"

/* Appends it, as struct sock_filter. */
void filter_add(bool hears_looks, struct buf *out);
