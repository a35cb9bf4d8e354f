/* The jobs that wait for one thread, and which of them go next. For that thread alone. */
#pragma once

#include "server/threads/mailbox.h"

/*
 * It starts as zero, and holds no memory when it is empty. Each list has struct job, oldest first.
 */
struct backlog {
    struct mail urgent;
    struct mail ordinary;
    struct mail *served; /* which of them gave the last batch */
};

/* Leaves `mail` empty. */
void backlog_add(struct backlog *backlog, struct mail *mail);

bool backlog_is_empty(const struct backlog *backlog);

/*
 * Lends the jobs of the next transaction: up to `most`, and maybe none. The two lists take turns,
 * so that neither can keep the other waiting for more than one batch.
 */
struct mail backlog_next(struct backlog *backlog, size_t most);

/* Forgets the first `count` jobs of that batch. */
void backlog_drop(struct backlog *backlog, size_t count);
