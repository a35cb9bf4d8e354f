#include "server/mailbox.h"

#include <stdlib.h>
#include <time.h>

#include "base/alloc.h"
#include "base/clock.h"

void mailbox_init(struct mailbox *mailbox)
{
    *mailbox =
        (struct mailbox){.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
}

void mailbox_done(struct mailbox *mailbox)
{
    pthread_mutex_destroy(&mailbox->mutex);
    pthread_cond_destroy(&mailbox->changed);
    mail_done(&mailbox->mail);
}

static void unlock_and_wake(struct mailbox *mailbox)
{
    mailbox->rung = true;
    pthread_cond_signal(&mailbox->changed);
    pthread_mutex_unlock(&mailbox->mutex);
}

void mailbox_post(struct mailbox *mailbox, void *item)
{
    pthread_mutex_lock(&mailbox->mutex);
    *APPEND(mailbox->mail.items, mailbox->mail.count) = item;
    unlock_and_wake(mailbox);
}

void mailbox_ring(struct mailbox *mailbox)
{
    pthread_mutex_lock(&mailbox->mutex);
    unlock_and_wake(mailbox);
}

void mailbox_close(struct mailbox *mailbox)
{
    pthread_mutex_lock(&mailbox->mutex);
    mailbox->closed = true;
    unlock_and_wake(mailbox);
}

/* A condition variable cannot wait on the steady clock, so the time left is carried over. */
static struct timespec monotonic_deadline(int64_t deadline_ms)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t ns = now.tv_nsec + (int64_t)clock_timeout_ms(deadline_ms) * 1000000;
    return (struct timespec){now.tv_sec + ns / 1000000000, ns % 1000000000};
}

bool mailbox_take(struct mailbox *mailbox, int64_t deadline_ms, struct mail *out)
{
    struct timespec until = monotonic_deadline(deadline_ms);
    pthread_mutex_lock(&mailbox->mutex);
    while (!mailbox->rung && !mailbox->closed)
        if (pthread_cond_clockwait(&mailbox->changed, &mailbox->mutex, CLOCK_MONOTONIC, &until))
            break;
    *out = mailbox->mail;
    mailbox->mail = (struct mail){0};
    mailbox->rung = false;
    bool open = !mailbox->closed || out->count > 0;
    pthread_mutex_unlock(&mailbox->mutex);
    return open;
}

void mail_done(struct mail *mail)
{
    free(mail->items);
    *mail = (struct mail){0};
}
