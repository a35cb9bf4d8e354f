#include "server/housekeeping/pending_revocations.h"

#include "base/alloc.h"
#include "server/state/changes.h"

static struct token_entry *find(const struct state *state, const json_t *id)
{
    return json_is_string(id) ? table_find(&state->tokens_by_id, json_string_value(id)) : NULL;
}

static struct run *find_run(const struct state *state, const json_t *ending)
{
    const char *id = json_string_value(json_object_get(ending, "run"));
    return id ? table_find(&state->runs_by_id, id) : NULL;
}

static struct author author_of(const json_t *record)
{
    return (struct author){json_peek_text(record, "actor"), json_peek_text(record, "token"),
                           json_integer_value(json_object_get(record, "at"))};
}

static void hold(struct state *state, const struct author *author, const json_t *ending)
{
    CLEANUP(string_free) char *reason = json_to_bytes(json_object_get(ending, "reason"));
    CLEANUP(string_free) char *why = change_explain_revocation(author, reason);
    CLEANUP(json_free) json_t *held = json_array();
    size_t i = 0;
    json_t *id = NULL;
    json_array_foreach (json_object_get(ending, "tokens"), i, id) {
        struct token_entry *entry = find(state, id);
        if (entry && token_entry_state(entry, author->now_s) == TOKEN_LIVE) {
            state_revoke_unsaved(state, entry, why);
            json_array_append(held, id);
        }
    }
    struct run *run = find_run(state, ending);
    bool kills = run && run->phase == RUN_OPEN;
    if (kills)
        state_kill_unsaved(state, run);
    else if (json_array_size(held) == 0)
        return;
    json_array_append_new(state->unsaved,
                          json_pack("{s:O, s:o, s:o, s:o, s:o, s:I}", "tokens", held, "run",
                                    json_bytes(kills ? run->id : NULL), "reason",
                                    json_bytes(reason), "actor", json_bytes(author->actor), "token",
                                    json_bytes(author->token), "at", (json_int_t)author->now_s));
}

bool pending_revocations_hold(struct server *server, const struct author *author,
                              const json_t *ending)
{
    hold(&server->state, author, ending);
    return pending_file_keep(&server->unsaved_file, server->state.unsaved);
}

int pending_revocations_load(struct server *server, struct error *err)
{
    CLEANUP(json_free) json_t *records = json_array();
    if (pending_file_open(server->home, &server->unsaved_file, records, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(records); i++) {
        struct author author = author_of(json_array_get(records, i));
        hold(&server->state, &author, json_array_get(records, i));
    }
    server->unsaved_file.count = json_array_size(server->state.unsaved);
    if (!server->state.has_unsaved)
        pending_file_clear(&server->unsaved_file);
    return 0;
}

/* Its phase in memory is ahead of the store's. */
static int write_kill(struct server *server, const struct author *author, const struct run *held,
                      struct error *err)
{
    CLEANUP(run_free) struct run *stored = NULL;
    return run_fetch(server->store, held->id, &stored, err) < 0
               ? -1
               : change_kill_run(server->store, author, stored, err);
}

static int write_one(struct server *server, const json_t *ending, struct error *err)
{
    CLEANUP(string_free) char *reason = json_to_bytes(json_object_get(ending, "reason"));
    struct author author = author_of(ending);
    const struct run *run = find_run(&server->state, ending);
    if (run && write_kill(server, &author, run, err) < 0)
        return -1;
    size_t i = 0;
    json_t *id = NULL;
    json_array_foreach (json_object_get(ending, "tokens"), i, id) {
        const struct token_entry *entry = find(&server->state, id);
        if (entry && (entry->is_unsaved || !entry->row.revoked) &&
            change_revoke(server->store, &author, entry, reason, err) < 0)
            return -1;
    }
    return 0;
}

int pending_revocations_write(struct server *server, struct error *err)
{
    for (size_t i = 0; i < json_array_size(server->state.unsaved); i++)
        if (write_one(server, json_array_get(server->state.unsaved, i), err) < 0)
            return -1;
    return 0;
}

static int run_write(struct job *job, struct error *err)
{
    return pending_revocations_write(job->context, err);
}

int pending_revocations_save(struct server *server, struct error *err)
{
    if (!server->state.has_unsaved)
        return 0;
    if (writer_transact(server->writer, run_write, server, err) < 0)
        return -1;
    json_array_clear(server->state.unsaved);
    pending_file_clear(&server->unsaved_file);
    server->state.has_unsaved = false;
    return 0;
}
