/* The steps of an init that is pid 1 of namespaces of its own, whoever made them. */
#pragma once

#include "base/error.h"

/* Gives a descriptor of the network, which others may join, and closes /proc/1 to the command. */
MUST_USE int contained_begin(int *network, struct error *err);

/* For good, and so that no program gets one back. */
MUST_USE int contained_drop_capabilities(struct error *err);

/* Drops every capability, and enforces the Landlock `rules`, unless they are -1, and seccomp. */
MUST_USE int contained_confine(int rules, struct error *err);

/* The same below an init that has called seccomp_begin. */
MUST_USE int contained_confine_rest(int rules, struct error *err);

void contained_signal_all(int signal_number);
