#include "executor/paths/link_denies.h"

#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "executor/manifest/tree_walk.h"

static void walk_each(struct tree_walk *walk, struct path_judge *judge, const struct strings *tops)
{
    for (size_t i = 0; i < tops->count;) {
        i = tree_walk_from(walk, judge, tops->items[i]) ? 0 : i + 1;
        tree_walk_done(walk);
    }
}

void link_denies_find_all(struct path_judge *judge, const char *state,
                          const struct outline *outline)
{
    CLEANUP(listings_free) struct listings *listings = listings_load(state, judge->bounds.root);
    CLEANUP(strings_done) struct strings tops = {0};
    strings_add(&tops, "/");
    strings_add(&tops, judge->bounds.root);
    walk_each(&(struct tree_walk){listings, .depth = TREE_WALK_MAX_DEPTH + 1, outline}, judge,
              &tops);
    listings_save(listings);
}

void link_denies_find_near(struct path_judge *judge, const struct strings *names)
{
    const char *root = judge->bounds.root;
    CLEANUP(strings_done) struct strings tops = {0};
    strings_add(&tops, "/");
    strings_add(&tops, root);
    for (size_t i = 0; i < names->count; i++) {
        const char *below = names->items[i];
        while (strcmp(below, root) != 0) {
            strings_adopt(&tops, path_parent(below));
            below = tops.items[tops.count - 1];
            if (!path_below(root, below))
                break;
        }
    }
    strings_sort_unique(&tops);
    walk_each(&(struct tree_walk){.depth = 1}, judge, &tops);
}
