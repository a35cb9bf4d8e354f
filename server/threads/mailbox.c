#include "server/threads/mailbox.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <time.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"

void mailbox_init(struct mailbox *mailbox)
{
    *mailbox = (struct mailbox){
        .mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER, .bell_fd = -1};
}

void mailbox_done(struct mailbox *mailbox)
{
    pthread_mutex_destroy(&mailbox->mutex);
    pthread_cond_destroy(&mailbox->changed);
    mail_done(&mailbox->mail);
    fd_close(&mailbox->bell_fd);
}

static void unlock_and_wake(struct mailbox *mailbox)
{
    if (!mailbox->rung && mailbox->bell_fd >= 0)
        eventfd_write(mailbox->bell_fd, 1);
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
    while (!mailbox->rung && !mailbox->closed && deadline_ms > 0)
        if (pthread_cond_clockwait(&mailbox->changed, &mailbox->mutex, CLOCK_MONOTONIC, &until))
            break;
    *out = mailbox->mail;
    mailbox->mail = (struct mail){0};
    mailbox->rung = false;
    bool open = !mailbox->closed || out->count > 0;
    pthread_mutex_unlock(&mailbox->mutex);
    return open;
}

int mailbox_add_bell(struct mailbox *mailbox, struct error *err)
{
    mailbox->bell_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return mailbox->bell_fd < 0 ? error_errno(err, "cannot make an eventfd") : 0;
}

void mailbox_await(struct mailbox *mailbox, int fd, int64_t deadline_ms)
{
    struct pollfd watched[] = {{mailbox->bell_fd, POLLIN, 0}, {fd, POLLIN, 0}};
    eventfd_t rings = 0;
    if (poll(watched, COUNT(watched), clock_timeout_ms(deadline_ms)) > 0 && watched[0].revents)
        eventfd_read(mailbox->bell_fd, &rings);
}

void mail_done(struct mail *mail)
{
    free(mail->items);
    *mail = (struct mail){0};
}
