#include "executor/paths/path_check.h"

#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "executor/paths/installations.h"
#include "executor/paths/link_denies.h"
#include "executor/paths/links.h"
#include "executor/paths/path_answer.h"

/* By the allows alone, which depend on no file. */
static bool is_granted(const struct cursor *cursor)
{
    return cursor->baseline || cursor->reading == cursor->rules->layers;
}

static bool sandbox_shows(void *judge, const char *path)
{
    const struct cursor *cursor = path_judge_look(judge, path);
    return cursor_access(cursor) > ACCESS_NONE || cursor_may_rise(cursor);
}

static bool always(void *judge, const char *path)
{
    (void)judge;
    (void)path;
    return true;
}

static char *place(const struct path_bounds *bounds, const char *given)
{
    if (given[0] == '/')
        return xstrdup(given);
    return strcmp(given, "~") == 0 || text_starts_with(given, "~/")
               ? xconcat(bounds->home, given + 1)
               : path_join(bounds->root, given);
}

static void put_decision(json_t *object, const struct decision *decision)
{
    json_put(object, "decision", json_string(effect_name(decision->effect)));
    json_put(object, "reason", json_bytes(decision->reason));
    json_put(object, "rule", json_bytes(decision->rule));
}

static void overrule(json_t *reply, const struct path_check *check, enum action action,
                     const struct path_answer *answer)
{
    put_decision(reply, &answer->decision);
    json_t *parts = json_object_get(reply, "parts");
    if (!parts)
        return;
    json_t *layer = json_pack("{s:s, s:n, s:n}", "layer", "sandbox", "token", "actor");
    put_decision(layer, &answer->decision);
    json_t *part = json_array_get(parts, 0);
    if (!part) {
        part = json_pack("{s:s, s:o, s:[]}", "action", action_name(action, NULL), "resource",
                         json_bytes(path_judge_spell(check->judge, answer->path)), "layers");
        json_array_append_new(parts, part);
    }
    json_put(part, "decision", json_string(effect_name(answer->decision.effect)));
    json_array_append_new(json_object_get(part, "layers"), layer);
}

static void tell_of_layer(json_t *reply)
{
    CLEANUP(string_free) char *reason = json_to_bytes(json_object_get(reply, "reason"));
    CLEANUP(string_free)
    char *longer = xconcat(reason, "\n  a run can make this new path in the worktree's private "
                                   "layer, which the host does not see");
    json_put(reply, "reason", json_bytes(longer));
    json_put(reply, "private_layer", json_true());
}

int path_check_answer(const struct path_check *check, enum action action, json_t *question,
                      json_t **out, struct error *err)
{
    struct path_judge *judge = check->judge;
    CLEANUP(string_free) char *given = NULL;
    if (json_get_text(question, "resource", REQUIRED, &given, err) < 0)
        return -1;
    if (!given[0])
        return error_set(err, ERR_USAGE, "the resource is empty");

    link_denies_find_all(judge, check->state, NULL);
    CLEANUP(string_free) char *path = place(&judge->bounds, given);
    CLEANUP(strings_done) struct strings names = {0};
    struct links_gate gate = {check->is_inside ? sandbox_shows : always, judge};
    if (links_follow(path, &gate, &names, err) < 0)
        return -1;
    struct path_answer answer;
    path_answer_find(judge, action, &names, &answer);

    const struct cursor *cursor = path_judge_look(judge, answer.path);
    bool is_reserved = cursor->reserved != NULL;
    bool is_unseen = check->is_inside && (is_reserved || !is_granted(cursor));
    /* The server knows neither the baseline nor the toolchains. */
    bool is_free =
        (cursor->baseline || path_below_any(&judge->bounds.toolchains->paths, answer.path)) &&
        answer.decision.effect == EFFECT_ALLOW && !path_below(judge->bounds.root, answer.path);
    if (is_unseen)
        answer.personal = answer.obeyed = false;
    path_answer_describe(&answer, judge, question);
    json_put(question, "worktree", json_bytes(check->worktree));
    struct client_request call = {"POST", "/v1/check", .bearer = check->token, .body = question};
    if (client_call(check->client, &call, out, err) < 0)
        return -1;

    const char *said = json_peek_text(*out, "decision");
    bool denies = answer.decision.effect == EFFECT_DENY;
    bool differs = strcmp(said, effect_name(answer.decision.effect)) != 0;
    if (is_unseen ? is_reserved && differs
                  : (denies && answer.is_built_in) || (differs && (denies || is_free)))
        overrule(*out, check, action, &answer);
    if (answer.is_layered)
        tell_of_layer(*out);
    return 0;
}
