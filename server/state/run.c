#include "server/state/run.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/redact/redact.h"

#define PORTS_MAX 256

static const char *const needs[RUN_NEEDS] = {"exec", "worktree", "sandbox", "team"};

static size_t place_of_need(const char *action)
{
    for (size_t i = 0; i < RUN_NEEDS; i++)
        if (strcmp(needs[i], action) == 0)
            return i;
    abort();
}

const struct run_lift *run_lift_of(const struct run *run, const char *action)
{
    return &run->lifts[place_of_need(action)];
}

void run_note_lift(struct run *run, const char *action, const struct run_lift *lift)
{
    struct run_lift *own = &run->lifts[place_of_need(action)];
    *own = (struct run_lift){lift->forced,
                             .answer = approval_answer_copy(&lift->answer, &run->lift_texts)};
    if (lift->approval) {
        strings_add(&run->lift_texts, lift->approval);
        own->approval = run->lift_texts.items[run->lift_texts.count - 1];
    }
}

static int read_lifts(const json_t *record, struct run *run, struct error *err)
{
    for (size_t i = 0; i < RUN_NEEDS; i++) {
        const json_t *value = json_object_get(json_object_get(record, "approved"), needs[i]);
        struct run_lift *lift = &run->lifts[i];
        if (json_get_bool(value, "forced", OPTIONAL, &lift->forced, err) < 0 ||
            approval_read_text(value, "approval", OPTIONAL, &run->lift_texts, &lift->approval,
                               err) < 0 ||
            (lift->approval &&
             approval_answer_read(value, &run->lift_texts, &lift->answer, err) < 0))
            return -1;
    }
    return 0;
}

static int read_ports(const json_t *object, enum presence presence, struct run_ports *out,
                      struct error *err)
{
    json_t *given = NULL;
    if (json_get_member(object, "ports", presence, JSON_ARRAY, &given, err) < 0)
        return -1;
    if (json_array_size(given) > PORTS_MAX)
        return error_set(err, ERR_TOO_LARGE, "\"ports\" has more than %d entries", PORTS_MAX);
    free(out->items);
    *out = (struct run_ports){0};
    for (size_t i = 0; i < json_array_size(given); i++) {
        const json_t *entry = json_array_get(given, i);
        int64_t inside = 0;
        int64_t outside = 0;
        if (json_get_integer(entry, "port", REQUIRED, 1, UINT16_MAX, &inside, err) < 0 ||
            json_get_integer(entry, "host_port", REQUIRED, 1, UINT16_MAX, &outside, err) < 0)
            return -1;
        *APPEND(out->items, out->count) = (struct run_port){(uint16_t)inside, (uint16_t)outside};
    }
    return 0;
}

static int read_request(const json_t *value, struct run *run, struct error *err)
{
    if (json_get_strings(value, "command", OPTIONAL, &run->command, err) < 0 ||
        json_get_text(value, "shell", OPTIONAL, &run->shell, err) < 0 ||
        json_get_text(value, "repo", OPTIONAL, &run->repo, err) < 0 ||
        json_get_text(value, "worktree", OPTIONAL, &run->worktree, err) < 0 ||
        json_get_text(value, "backend", OPTIONAL, &run->backend, err) < 0 ||
        json_get_text(value, "team", OPTIONAL, &run->team, err) < 0 ||
        json_get_text(value, "parent_run", OPTIONAL, &run->parent_run, err) < 0 ||
        json_get_text(value, "directory", OPTIONAL, &run->directory, err) < 0 ||
        json_get_text(value, "session", OPTIONAL, &run->session, err) < 0 ||
        json_get_bool(value, "force", OPTIONAL, &run->force, err) < 0)
        return -1;
    if (!run->worktree)
        run->worktree = xstrdup(".");
    if (!run->backend)
        run->backend = xstrdup("native");
    return 0;
}

int run_from_request(const json_t *request, struct run **out, struct error *err)
{
    CLEANUP(run_free) struct run *run = xcalloc(1, sizeof(*run));
    if (read_request(request, run, err) < 0)
        return -1;
    if ((run->command.count > 0) == (run->shell != NULL) && !run_is_session(run))
        return error_set(err, ERR_USAGE, "give \"command\" or \"shell\", and not both");
    *out = TAKE(run);
    return 0;
}

int run_from_row(const struct run_row *row, struct run **out, struct error *err)
{
    CLEANUP(json_free) json_t *value = NULL;
    CLEANUP(run_free) struct run *run = xcalloc(1, sizeof(*run));
    json_t *project = NULL;
    if (json_parse(span_of(row->record), &value, err) < 0 || read_request(value, run, err) < 0 ||
        json_get_member(value, "project", OPTIONAL, JSON_ARRAY, &project, err) < 0 ||
        (project && rights_from_json(project, &run->project, err) < 0) ||
        json_get_text(value, "token", REQUIRED, &run->token, err) < 0 ||
        json_get_strings(value, "ancestors", REQUIRED, &run->ancestors, err) < 0 ||
        json_get_text(value, "actor", REQUIRED, &run->actor, err) < 0 ||
        json_get_integer(value, "started_at", REQUIRED, 0, INT64_MAX, &run->started_s, err) < 0 ||
        json_get_bool(value, "single_run", REQUIRED, &run->single_run, err) < 0 ||
        read_lifts(value, run, err) < 0 || read_ports(value, OPTIONAL, &run->ports, err) < 0)
        return error_set(err, ERR_SYSTEM, "the record of run %s is damaged: %s", row->id,
                         err->message);
    run->id = xstrdup(row->id);
    run->phase = row->phase;
    run->heard_ms = clock_steady_ms();
    *out = TAKE(run);
    return 0;
}

int run_fetch(struct store *store, const char *id, struct run **out, struct error *err)
{
    CLEANUP(run_row_done) struct run_row row = {0};
    if (store_get_run(store, id, &row, err) < 0)
        return -1;
    return run_from_row(&row, out, err);
}

static json_t *lifts_to_json(const struct run *run)
{
    json_t *object = json_object();
    for (size_t i = 0; i < RUN_NEEDS; i++) {
        const struct run_lift *lift = &run->lifts[i];
        if (lift->forced) {
            json_put(object, needs[i], json_pack("{s:b}", "forced", true));
        } else if (lift->approval) {
            json_t *answer = approval_answer_to_json(&lift->answer);
            json_put(answer, "approval", json_bytes(lift->approval));
            json_put(object, needs[i], answer);
        }
    }
    return object;
}

static json_t *ports_to_json(const struct run_ports *ports)
{
    json_t *list = json_array();
    for (size_t i = 0; i < ports->count; i++)
        json_array_append_new(list, json_pack("{s:i, s:i}", "port", ports->items[i].port,
                                              "host_port", ports->items[i].host_port));
    return list;
}

static json_t *describe(const struct run *run)
{
    json_t *object = json_object();
    json_put(object, "id", json_bytes(run->id));
    json_put(object, "token", json_bytes(run->token));
    json_put(object, "ancestors", json_from_strings(&run->ancestors));
    json_put(object, "actor", json_bytes(run->actor));
    json_put(object, "repo", json_bytes(run->repo));
    json_put(object, "worktree", json_bytes(run->worktree));
    json_put(object, "backend", json_bytes(run->backend));
    json_put(object, "team", json_bytes(run->team));
    json_put(object, "started_at", json_integer(run->started_s));
    json_put(object, "parent_run", json_bytes(run->parent_run));
    json_put(object, "directory", json_bytes(run->directory));
    json_put(object, "session", json_bytes(run->session));
    json_put(object, "force", json_boolean(run->force));
    json_put(object, "approved", lifts_to_json(run));
    json_put(object, "ports", ports_to_json(&run->ports));
    return object;
}

static char *record_of(const struct run *run, bool with_command)
{
    CLEANUP(json_free) json_t *value = describe(run);
    if (with_command) {
        json_put(value, "command", json_from_strings(&run->command));
        json_put(value, "shell", json_bytes(run->shell));
    }
    if (with_command && run->project.count > 0)
        json_put(value, "project", rights_to_json(&run->project));
    json_put(value, "single_run", json_boolean(run->single_run));
    struct buf text = {0};
    json_write(&text, value);
    return buf_take(&text);
}

int run_store(struct store *store, const struct run *run, struct error *err)
{
    CLEANUP(string_free) char *record = record_of(run, true);
    return store_add_run(store, run->id, record, err);
}

int run_set_ports(struct store *store, struct run *run, const json_t *request, struct error *err)
{
    if (read_ports(request, REQUIRED, &run->ports, err) < 0)
        return -1;
    CLEANUP(string_free) char *record = record_of(run, true);
    return store_rewrite_open_run(store, run->id, record, err);
}

int run_end(struct store *store, const struct run *run, enum run_phase phase, struct error *err)
{
    CLEANUP(string_free) char *record = record_of(run, false);
    return store_advance_run(store, run->id, phase, record, err);
}

json_t *run_to_json(const struct run *run)
{
    CLEANUP(strings_done) struct strings words = {0};
    if (run->shell) {
        strings_add(&words, "sh");
        strings_add(&words, "-c");
        strings_add(&words, run->shell);
    }
    json_t *object = describe(run);
    CLEANUP(json_free) json_t *command = json_from_strings(run->shell ? &words : &run->command);
    json_put(object, "command", redact_json(command));
    return object;
}

bool run_is_session(const struct run *run)
{
    return run->session && !run->shell && run->command.count == 0;
}

bool run_within(const struct run *run, const char *id)
{
    return strcmp(run->token, id) == 0 || strings_contain(&run->ancestors, id);
}

bool run_silent_for(const struct run *run, int64_t period_ms)
{
    return clock_steady_ms() - run->heard_ms >= period_ms;
}

void run_free(struct run **run)
{
    struct run *freeing = TAKE(*run);
    if (!freeing)
        return;
    free(freeing->id);
    free(freeing->token);
    strings_done(&freeing->ancestors);
    free(freeing->actor);
    strings_done(&freeing->command);
    free(freeing->worktree);
    free(freeing->backend);
    free(freeing->shell);
    free(freeing->repo);
    free(freeing->team);
    free(freeing->parent_run);
    free(freeing->directory);
    free(freeing->session);
    rights_done(&freeing->project);
    strings_done(&freeing->lift_texts);
    free(freeing->ports.items);
    free(freeing);
}
