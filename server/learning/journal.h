/*
 * Notes decisions, to learn from. One that was noted within the minute costs a hash and no lock.
 * The others wait in a bounded queue, which the writer's thread saves a piece at a time. Nothing
 * here delays or fails a decision: what does not fit is counted as missed.
 *
 * It hears of checks, asks, admissions, mints, grants, uses of secrets, and the hosts and commits
 * that executors report, which it takes on trust. It does not hear of AuthZEN, forward-auth or uses
 * of admin rights. Secrets are redacted in commands, and not in other resources. A crash loses what
 * is queued, and so does a suggestion what is queued on another server.
 */
#pragma once

#include "policy/mint/mint.h"
#include "server/state/question.h"
#include "server/threads/writer.h"

struct journal;

/* Borrows both. */
MUST_USE struct journal *journal_new(struct writer *writer, struct store *store);

/* These are for any thread. A judge that is only trying things out leaves no note. */
void journal_note(const struct judge *judge, const struct question *question, enum effect effect);

/* Notes what a mint or a grant named. `parent` is NULL for a root token. */
void journal_note_named(struct journal *journal, const struct token_entry *parent,
                        const struct mint_bounds *bounds, const struct mint_options *options,
                        bool given);

/* The same for a mint, and that the parent delegated. */
void journal_note_mint(const struct server *server, const struct token_entry *parent,
                       const struct mint_bounds *bounds, const struct mint_options *options,
                       bool given);

/* How many decisions were not kept since the start. */
int64_t journal_missed(struct journal *journal);

/* For the writer's chore: saves a piece of the queue. */
MUST_USE int journal_save(struct journal *journal, struct error *err);

/* For any other thread: returns once all that was noted before is saved, and the limits hold. */
MUST_USE int journal_drain(struct journal *journal, struct error *err);

void journal_free(struct journal **journal);
