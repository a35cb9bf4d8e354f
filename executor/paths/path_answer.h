/* What a run would meet at a path, for callers that stand outside its mounts. */
#pragma once

#include "policy/decide/path_judge.h"

/* The zero value denies. */
struct path_answer {
    struct decision decision;
    const char *path; /* the one of the names that it is about; borrowed */
    bool is_built_in; /* no rule of the grant tells of it, so the server cannot */
    bool is_layered;  /* a denied write that a run may make in its private layer */

    /* What the server must be told, to come to the same decision. */
    bool personal;
    bool obeyed;
};

/*
 * `names` are from links_follow. An allow needs the last of them, and no link before it may be
 * hidden. The judge must have learnt what links carry (link_denies.h).
 */
void path_answer_find(struct path_judge *judge, enum action action, const struct strings *names,
                      struct path_answer *out);

/* A package manager's settings that hold a credential, at or below the real `path`; or NULL. */
MUST_USE char *path_answer_hidden_config(struct path_judge *judge, const char *path);

/* Sets "resource", "root", "personal" and "obeyed" in a question for the server. */
void path_answer_describe(const struct path_answer *answer, const struct path_judge *judge,
                          json_t *question);
