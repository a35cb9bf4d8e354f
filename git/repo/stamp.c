#include "git/repo/stamp.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>

#include "base/alloc.h"
#include "git/repo/beneath.h"

#define STAMP_BYTES 16
#define SETTLE_MAX_MS 20

static bool is_after(struct timespec left, struct timespec right)
{
    return left.tv_sec != right.tv_sec ? left.tv_sec > right.tv_sec : left.tv_nsec > right.tv_nsec;
}

void stamp_start(struct stamp *stamp)
{
    stamp->newest = (struct timespec){0};
    crypto_generichash_init(&stamp->hash, NULL, 0, STAMP_BYTES);
}

void stamp_add(struct stamp *stamp, struct span bytes)
{
    crypto_generichash_update(&stamp->hash, (const unsigned char *)bytes.data, bytes.len);
}

void stamp_add_text(struct stamp *stamp, const char *text)
{
    stamp_add(stamp, (struct span){text ? text : "", text ? strlen(text) + 1 : 1});
}

void stamp_add_list(struct stamp *stamp, const struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        stamp_add_text(stamp, list->items[i]);
    stamp_add_text(stamp, NULL);
}

static void add_status(struct stamp *stamp, const struct stat *status)
{
    const int64_t facts[] = {(int64_t)status->st_ino, status->st_size,
                             status->st_mtim.tv_sec,  status->st_mtim.tv_nsec,
                             status->st_ctim.tv_sec,  status->st_ctim.tv_nsec};
    stamp_add(stamp, (struct span){(const char *)facts, sizeof(facts)});
    if (is_after(status->st_ctim, stamp->newest))
        stamp->newest = status->st_ctim;
}

void stamp_add_file(struct stamp *stamp, int directory, const char *path)
{
    struct stat status;
    add_status(stamp, fstatat(directory, path, &status, 0) == 0 ? &status : &(struct stat){0});
}

void stamp_add_private(struct stamp *stamp, int top, const char *path)
{
    struct stat status;
    add_status(stamp, beneath_stat(top, path, &status) ? &status : &(struct stat){0});
}

bool stamp_is_settled(const struct stamp *stamp)
{
    struct timespec now;
    return clock_gettime(CLOCK_REALTIME_COARSE, &now) < 0 || is_after(now, stamp->newest);
}

void stamp_settle(const struct stamp *stamp)
{
    for (int waited_ms = 0; waited_ms < SETTLE_MAX_MS && !stamp_is_settled(stamp); waited_ms++)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

char *stamp_finish(struct stamp *stamp)
{
    unsigned char digest[STAMP_BYTES];
    crypto_generichash_final(&stamp->hash, digest, sizeof(digest));
    char *text = xcalloc(2 * STAMP_BYTES + 1, 1);
    return sodium_bin2hex(text, 2 * STAMP_BYTES + 1, digest, sizeof(digest));
}
