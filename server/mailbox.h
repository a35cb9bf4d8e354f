/* A queue from any thread to one. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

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

void mail_done(struct mail *mail);
