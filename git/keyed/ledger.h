/* What keyed filters have done for a worktree: one small file a fact, in its state directory. */
#pragma once

#include "git/private/state.h"

/* Each is about a path, a blob's id or both. What does not apply is NULL. */
enum ledger_fact {
    LEDGER_ENCRYPTED,  /* path, product: the filter made this blob for this path; names the token */
    LEDGER_AS_STORED,  /* path, id: a run was given this blob without its decryption */
    LEDGER_DECRYPTED,  /* path: the file has held a decryption */
    LEDGER_PLAINTEXT,  /* id: the content of an encrypted file */
    LEDGER_CIPHERTEXT, /* id: an encrypted file, whose content is noted too */
};

/* What stands for the id where it matters which filter made the blob. */
MUST_USE char *ledger_product(const char *filter, const char *id);

/* `token` may be NULL. */
MUST_USE int ledger_note(const struct worktree *worktree, enum ledger_fact fact, const char *path,
                         const char *id, const char *token, struct error *err);

/* A `token` that is not NULL must be the last one noted. */
bool ledger_has(const struct worktree *worktree, enum ledger_fact fact, const char *path,
                const char *id, const char *token);

/* Notes both forms of an encrypted file. */
MUST_USE int ledger_note_forms(const struct worktree *worktree, struct span plaintext,
                               const char *stored_id, struct error *err);
