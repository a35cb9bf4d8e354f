/* Allows that a mint or a grant accepts, but that will not do what their author expects. No I/O. */
#pragma once

#include "policy/chain.h"

/*
 * Appends a sentence for each of the `allows`, as they were written, whose braces or brackets only
 * match themselves, or that the denies of a layer cover whole. links[0] is the token that got them.
 */
void mint_warnings_add(const struct chain *chain, const struct policy *policy,
                       const struct strings *allows, struct strings *out);
