/* Which of the user's caches a grant gives, copy-on-write, and where they lie on the host. */
#pragma once

#include "executor/manifest/manifest.h"
#include "policy/decide/path_judge.h"

struct cache_right {
    char *path;  /* from the home */
    char *users; /* real; NULL if the user has no such cache */
};

/* The zero value is empty. */
struct cache_rights {
    struct cache_right *items;
    size_t count;
};

/* From the home. They hold other projects' code, so the user's are never given. Ends in NULL. */
extern const char *const caches_of_builds[];

/* Appends those, and the built-in members of @caches. */
void caches_list_known(struct strings *out);

/* Whether the grant allows all of the cache at this absolute path. */
bool caches_may_read(struct path_judge *judge, const char *inside);

/* To save time, those that the user lacks are listed without that test. */
void caches_find(struct path_judge *judge, struct cache_rights *out);

/* Whether all at and below `path`, inside, is of the private home. */
bool caches_lie_in_private_home(const struct manifest *manifest, const char *path,
                                const char *private_home);

bool cache_rights_contain(const struct cache_rights *rights, const char *path);

void cache_rights_done(struct cache_rights *rights);
