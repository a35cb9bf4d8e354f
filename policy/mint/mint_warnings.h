/* Rights that a mint or a grant accepts, but that will not do what their author expects. No I/O. */
#pragma once

#include "policy/mint/mint.h"

/*
 * Appends a sentence for each of the `named` rights, as they were written, that is a futile pattern
 * for commands, and for each allow whose braces or brackets only match themselves, or that the
 * denies of a layer cover whole. links[0] is the token that got them.
 */
void mint_warnings_add(const struct chain *chain, const struct policy *policy,
                       const struct mint_options *named, struct strings *out);
