#include "server/unsaved.h"

#include "base/alloc.h"
#include "server/changes.h"

static struct entry *find(const struct state *state, const json_t *id)
{
    return table_find(&state->tokens_by_id, json_string_value(id));
}

void unsaved_hold(struct server *server, const struct author *author, json_t *revocation)
{
    struct state *state = &server->state;
    CLEANUP(string_free) char *reason = json_to_bytes(json_object_get(revocation, "reason"));
    CLEANUP(string_free) char *why = change_explain_revocation(author, reason);
    CLEANUP(json_free) json_t *held = json_array();
    size_t i = 0;
    json_t *id = NULL;
    json_array_foreach (json_object_get(revocation, "tokens"), i, id) {
        struct entry *entry = find(state, id);
        if (entry && entry_state(entry, author->now_s) == TOKEN_LIVE) {
            state_revoke_unsaved(state, entry, why);
            json_array_append(held, id);
        }
    }
    if (json_array_size(held) == 0)
        return;
    json_array_append_new(state->unsaved,
                          json_pack("{s:O, s:o, s:o, s:o, s:I}", "tokens", held, "reason",
                                    json_bytes(reason), "actor", json_bytes(author->actor), "token",
                                    json_bytes(author->token), "at", (json_int_t)author->now_s));
}

static int write_one(struct server *server, const json_t *revocation, struct error *err)
{
    CLEANUP(string_free) char *reason = json_to_bytes(json_object_get(revocation, "reason"));
    struct author author = {json_peek_text(revocation, "actor"),
                            json_peek_text(revocation, "token"),
                            json_integer_value(json_object_get(revocation, "at"))};
    size_t i = 0;
    json_t *id = NULL;
    json_array_foreach (json_object_get(revocation, "tokens"), i, id) {
        const struct entry *entry = find(&server->state, id);
        if (entry && (entry->is_unsaved || !entry->row.revoked) &&
            change_revoke(server->store, &author, entry, reason, err) < 0)
            return -1;
    }
    return 0;
}

int unsaved_write(struct server *server, struct error *err)
{
    for (size_t i = 0; i < json_array_size(server->state.unsaved); i++)
        if (write_one(server, json_array_get(server->state.unsaved, i), err) < 0)
            return -1;
    return 0;
}

static int run_write(struct job *job, struct error *err)
{
    return unsaved_write(job->context, err);
}

int unsaved_save(struct server *server, struct error *err)
{
    if (!server->state.has_unsaved)
        return 0;
    if (writer_transact(server->writer, run_write, server, err) < 0)
        return -1;
    json_array_clear(server->state.unsaved);
    server->state.has_unsaved = false;
    return 0;
}
