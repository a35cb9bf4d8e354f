#include "cli/kit/lookup.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/kit/dead_runs.h"

#define PREFIX_MIN_BYTES 4

static const struct {
    const char *route;
    const char *lister;
} collections[] = {
    [COLLECTION_TOKENS] = {"/v1/tokens", "writ token list"},
    [COLLECTION_RUNS] = {"/v1/runs", "writ ps"},
    [COLLECTION_APPROVALS] = {"/v1/approvals", "writ approvals list"},
    [COLLECTION_KEYS] = {"/v1/keys", "writ key list"},
};

int lookup_tokens(struct session *session, const char *actor, bool dead_too, json_t **out,
                  struct error *err)
{
    CLEANUP(json_free) json_t *tokens = json_array();
    CLEANUP(string_free) char *after = NULL;
    do {
        CLEANUP(buf_done) struct buf path = {0};
        buf_printf(&path, "/v1/tokens?limit=1000&state=%s", dead_too ? "all" : "live");
        text_add_parameter(&path, "actor", actor);
        text_add_parameter(&path, "after", after);
        string_free(&after);

        CLEANUP(json_free) json_t *page = NULL;
        json_t *items = NULL;
        if (session_get(session, buf_text(&path), &page, err) < 0 ||
            json_get_member(page, "tokens", REQUIRED, JSON_ARRAY, &items, err) < 0 ||
            json_get_text(page, "next", OPTIONAL, &after, err) < 0)
            return -1;
        json_array_extend(tokens, items);
    } while (after);
    *out = TAKE(tokens);
    return 0;
}

/* For a collection that has no pages. */
static int list_whole(struct session *session, enum collection collection, json_t **out,
                      struct error *err)
{
    const char *route = collections[collection].route;
    CLEANUP(json_free) json_t *reply = NULL;
    json_t *items = NULL;
    if (session_get(session, route, &reply, err) < 0 ||
        json_get_member(reply, path_name(route), REQUIRED, JSON_ARRAY, &items, err) < 0)
        return -1;
    *out = json_incref(items);
    return 0;
}

int lookup_runs(struct session *session, json_t **out, struct error *err)
{
    if (list_whole(session, COLLECTION_RUNS, out, err) < 0)
        return -1;
    dead_runs_close(session, *out);
    return 0;
}

int lookup_approvals(struct session *session, bool standing, json_t *list, struct error *err)
{
    int64_t after = 0;
    do {
        CLEANUP(string_free)
        char *path = xasprintf("/v1/approvals?state=%s&after=%" PRId64,
                               standing ? "standing" : "pending", after);
        CLEANUP(json_free) json_t *page = NULL;
        json_t *items = NULL;
        if (session_get(session, path, &page, err) < 0 ||
            json_get_member(page, "approvals", REQUIRED, JSON_ARRAY, &items, err) < 0)
            return -1;
        json_array_extend(list, items);
        after = json_integer_value(json_object_get(page, "next"));
    } while (after > 0);
    return 0;
}

static int list_all(struct session *session, enum collection collection, json_t **out,
                    struct error *err)
{
    if (collection == COLLECTION_TOKENS)
        return lookup_tokens(session, NULL, true, out, err);
    if (collection != COLLECTION_APPROVALS)
        return list_whole(session, collection, out, err);
    *out = json_array();
    return lookup_approvals(session, false, *out, err) < 0
               ? -1
               : lookup_approvals(session, true, *out, err);
}

static int call_exact(struct session *session, enum collection collection, const char *id,
                      const char *action, const json_t *body, json_t **out, struct error *err)
{
    CLEANUP(buf_done) struct buf path = {0};
    CLEANUP(string_free) char *segment = text_percent_encode(id);
    buf_printf(&path, "%s/%s", collections[collection].route, segment);
    if (!action)
        return session_get(session, buf_text(&path), out, err);
    buf_printf(&path, "/%s", action);
    return session_post(session, buf_text(&path), body, out, err);
}

/* Leaves the server's refusal in *err when it has nothing better to say. */
static int complete(const json_t *items, const char *typed, const char **out, struct error *err)
{
    size_t matches = 0;
    const char *actors_id = NULL;
    for (size_t i = 0; i < json_array_size(items); i++) {
        const char *id = json_peek_text(json_array_get(items, i), "id");
        if (strlen(typed) >= PREFIX_MIN_BYTES && text_starts_with(id, typed)) {
            *out = id;
            matches++;
        }
        if (strcmp(json_peek_text(json_array_get(items, i), "actor"), typed) == 0)
            actors_id = id;
    }
    if (actors_id)
        return error_set(err, ERR_USAGE, "\"%s\" is an actor, not an id; its latest is %s", typed,
                         actors_id);
    if (matches > 1)
        return error_set(err, ERR_USAGE, "%zu ids start with \"%s\"; give more of it", matches,
                         typed);
    return matches == 1 ? 0 : -1;
}

int lookup_call(struct session *session, enum collection collection, const char *id,
                const char *action, const json_t *body, json_t **out, struct error *err)
{
    if (!id[0])
        return error_set(err, ERR_USAGE, "the id is empty; see: %s",
                         collections[collection].lister);
    if (call_exact(session, collection, id, action, body, out, err) == 0)
        return 0;
    if (err->code != ERR_NOT_FOUND)
        return -1;

    CLEANUP(json_free) json_t *items = NULL;
    const char *whole = NULL;
    if (list_all(session, collection, &items, err) < 0 || complete(items, id, &whole, err) < 0)
        return -1;
    return call_exact(session, collection, whole, action, body, out, err);
}

bool lookup_is_session(const json_t *run)
{
    return json_array_size(json_object_get(run, "command")) == 0;
}
