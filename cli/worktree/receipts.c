#include "cli/worktree/receipts.h"

#include <string.h>

#include "git/repo/history.h"

#define COMMITS_PER_LOOKUP 100

static int all_have_receipts(struct repo_context *repository, const json_t *commits, bool *out,
                             struct error *err)
{
    *out = true;
    for (size_t at = 0; at < json_array_size(commits) && *out;) {
        json_t *some = json_array();
        while (at < json_array_size(commits) && json_array_size(some) < COMMITS_PER_LOOKUP)
            json_array_append(some, json_array_get(commits, at++));
        CLEANUP(json_free)
        json_t *question =
            json_pack("{s:o, s:o}", "commits", some, "repo", json_bytes(repository->path));
        CLEANUP(json_free) json_t *answer = NULL;
        if (session_post(&repository->session, "/v1/receipts/lookup", question, &answer, err) < 0)
            return -1;
        *out = json_object_size(json_object_get(answer, "receipts")) == json_array_size(some);
    }
    return 0;
}

/* A merge replaces nothing, and so always gets one: it hides no parent from `writ verify`. */
static int issue_receipt(struct repo_context *repository, const struct branch_move *move,
                         const char *made, json_t *replaces, struct error *err)
{
    bool is_earned = false;
    if (all_have_receipts(repository, replaces, &is_earned, err) < 0)
        return -1;
    CLEANUP(json_free)
    json_t *body =
        json_pack("{s:o, s:o, s:s, s:s, s:[s], s:O}", "repo", json_bytes(repository->path),
                  "branch", json_bytes(refs_short_name(move->branch)), "old", move->old, "new",
                  move->new, "commits", made, "replaces", replaces);
    return is_earned ? session_post(&repository->session, "/v1/receipts", body, NULL, err) : 0;
}

static int issue_receipts(void *repository, const struct branch_move *move, struct error *err)
{
    const struct ref *end = move->origins.items + move->origins.count;
    for (const struct ref *origin = move->origins.items; origin < end;) {
        const char *made = origin->name;
        CLEANUP(json_free) json_t *replaces = json_array();
        for (; origin < end && strcmp(origin->name, made) == 0; origin++)
            if (strcmp(origin->value, ORIGIN_NONE) != 0)
                json_array_append_new(replaces, json_string(origin->value));
        if (issue_receipt(repository, move, made, replaces, err) < 0)
            return error_wrap(err, "no receipt was issued, so nothing was changed");
    }
    return 0;
}

struct receipt_issuer receipts_issuer(struct repo_context *repository)
{
    return (struct receipt_issuer){issue_receipts, repository};
}
