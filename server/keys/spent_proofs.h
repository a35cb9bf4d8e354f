/* The DPoP proofs that this process has accepted, so that none counts twice. Safe in any thread. */
#pragma once

#include "tokens/proof.h"

struct spent_proofs;

/*
 * Another process may have accepted a proof that was issued up to `others_until_s`. Such a proof
 * must carry this one's nonce.
 */
MUST_USE struct spent_proofs *spent_proofs_new(int64_t others_until_s);

const char *spent_proofs_nonce(const struct spent_proofs *spent);

/* For a proof that is valid at `now_s`. ERR_BAD_PROOF, ERR_NEEDS_NONCE or ERR_UNREACHABLE. */
MUST_USE int spent_proofs_add(struct spent_proofs *spent, const struct proof *proof, int64_t now_s,
                              struct error *err);

void spent_proofs_free(struct spent_proofs **spent);
