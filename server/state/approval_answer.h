/* Who answered an ask, or ended it. An approval keeps this, and so does a run that it let in. */
#pragma once

#include "base/json.h"

/* Its texts are borrowed. `actor` is NULL while there is no answer. */
struct approval_answer {
    const char *token; /* NULL for the server itself */
    const char *actor;
    int64_t at_s;
    const char *reason; /* or NULL */

    /* For an approval of a use: the standing on which it was given, as in struct authority. */
    bool has_authority;
    bool as_admin;
    size_t shared;
};

/* Borrows a member's text from `storage`, to which it is added. Otherwise as json_get_text. */
MUST_USE int approval_read_text(const json_t *object, const char *key, enum presence presence,
                                struct strings *storage, const char **out, struct error *err);

/* In these two, the result's texts are added to `storage`. */
MUST_USE int approval_answer_read(const json_t *object, struct strings *storage,
                                  struct approval_answer *out, struct error *err);
struct approval_answer approval_answer_copy(const struct approval_answer *answer,
                                            struct strings *storage);

MUST_USE json_t *approval_answer_to_json(const struct approval_answer *answer);
