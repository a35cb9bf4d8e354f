/* What a run was refused, in the order in which it happened. */
#pragma once

#include "base/json.h"

struct denial {
    char *action;
    char *resource;
    char *reason;
    bool grantable;      /* the reason advises `writ token grant` */
    bool stopped_commit; /* the last one that git tried to make */
};

/* The zero value is empty. */
struct denials {
    struct denial *items;
    size_t count;
};

/* Copies the texts. */
void denials_add(struct denials *denials, const char *action, const char *resource,
                 const char *reason, bool grantable);
void denials_add_all(struct denials *denials, const struct denials *others);

bool denials_contain(const struct denials *denials, const char *action, const char *resource);

/* Git has tried a commit, which `causes` stopped, or none. A cause is listed once. */
void denials_note_commit(struct denials *denials, const struct denials *causes);

bool denials_any_grantable(const struct denials *denials);

/* A list of the first `most`, each as {"action", "resource", "reason"}. */
MUST_USE json_t *denials_to_json(const struct denials *denials, size_t most);

/* All of them, whole, for another process of the run; and appending what that gave. */
MUST_USE json_t *denials_pack(const struct denials *denials);
void denials_unpack(const json_t *list, struct denials *out);

void denials_done(struct denials *denials);
