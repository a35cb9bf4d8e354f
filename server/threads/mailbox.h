/* A queue from any thread to one. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct mail {
    void **items;
    size_t count;
};

struct mailbox {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct mail mail;
    bool rung;
    bool closed;
    int bell_fd; /* or -1 */
};

void mailbox_init(struct mailbox *mailbox);
void mailbox_done(struct mailbox *mailbox);

void mailbox_post(struct mailbox *mailbox, void *item);

/* Wakes the reader with no item. */
void mailbox_ring(struct mailbox *mailbox);
void mailbox_close(struct mailbox *mailbox);

/*
 * Waits for a post, a ring or the clock_steady_ms() deadline, and takes every item into *out, which
 * the caller passes to mail_done. False once the mailbox is closed and empty.
 */
bool mailbox_take(struct mailbox *mailbox, int64_t deadline_ms, struct mail *out);

/* Lets the reader use mailbox_await. Call it before any other thread has the mailbox. */
MUST_USE int mailbox_add_bell(struct mailbox *mailbox, struct error *err);

/* Waits as mailbox_take does, or until `fd` is readable, and takes nothing. */
void mailbox_await(struct mailbox *mailbox, int fd, int64_t deadline_ms);

void mail_done(struct mail *mail);
