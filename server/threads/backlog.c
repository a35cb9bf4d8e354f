#include "server/threads/backlog.h"

#include <string.h>

#include "base/alloc.h"
#include "server/threads/writer.h"

void backlog_add(struct backlog *backlog, struct mail *mail)
{
    for (size_t i = 0; i < mail->count; i++) {
        struct job *job = mail->items[i];
        struct mail *list = job->urgent ? &backlog->urgent : &backlog->ordinary;
        *APPEND(list->items, list->count) = job;
    }
    mail_done(mail);
}

bool backlog_is_empty(const struct backlog *backlog)
{
    return backlog->urgent.count == 0 && backlog->ordinary.count == 0;
}

struct mail backlog_next(struct backlog *backlog, size_t most)
{
    bool yields = backlog->served == &backlog->urgent && backlog->ordinary.count > 0;
    struct mail *list =
        backlog->urgent.count == 0 || yields ? &backlog->ordinary : &backlog->urgent;
    backlog->served = list;
    size_t size = 0;
    while (size < list->count && size < most && !((const struct job *)list->items[size])->alone)
        size++;
    return (struct mail){list->items, size == 0 && list->count > 0 ? 1 : size};
}

void backlog_drop(struct backlog *backlog, size_t count)
{
    struct mail *list = backlog->served;
    list->count -= count;
    if (list->count == 0)
        mail_done(list);
    else
        memmove(list->items, &list->items[count], list->count * sizeof(*list->items));
}
