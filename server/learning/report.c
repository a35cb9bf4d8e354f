#include "server/learning/report.h"

#include "base/alloc.h"
#include "server/learning/journal.h"
#include "server/server.h"

#define DECIDED_MAX 2000

static bool is_executors(enum action action)
{
    return action == ACTION_NET || action == ACTION_BRANCH || action == ACTION_COMMIT ||
           action == ACTION_WRITE;
}

static void note_one(const struct judge *judge, const struct run *run, const json_t *item)
{
    struct error malformed;
    enum action action;
    enum effect effect;
    CLEANUP(string_free) char *resource = json_to_bytes(json_object_get(item, "resource"));
    struct question question = {json_peek_text(item, "action"), resource, .repo = run->repo,
                                .sandboxed = true};
    if (resource && action_parse(question.action, &action, &malformed) == 0 &&
        is_executors(action) &&
        effect_parse(json_peek_text(item, "decision"), &effect, &malformed) == 0)
        journal_note(judge, &question, effect);
}

int report_note(const struct server *server, const struct run *run, json_t *body, struct error *err)
{
    CLEANUP(json_free) json_t *decided = json_incref(json_object_get(body, "decided"));
    json_object_del(body, "decided");
    if (json_array_size(decided) == 0)
        return 0;
    CLEANUP(token_entry_free_fetched) struct token_entry *entry = NULL;
    if (token_entry_fetch(server->store, run->token, &entry, err) < 0)
        return -1;
    struct judge judge = judge_for(server, entry);
    for (size_t i = 0; i < json_array_size(decided) && i < DECIDED_MAX; i++)
        note_one(&judge, run, json_array_get(decided, i));
    return 0;
}
