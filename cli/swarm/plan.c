#include "cli/swarm/plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/document.h"
#include "base/text.h"
#include "cli/mint.h"
#include "cli/swarm/problems.h"
#include "executor/backends/backend.h"
#include "policy/name.h"

#define PLAN_MAX_BYTES (16 << 20)

static const char *const plan_fields[] = {"workers", "defaults", "jobs", NULL};

static const char *const worker_fields[] = {
    "actor",     "command",      "preset",        "allow", "only",    "ask",      "deny",
    "repo",      "worktree",     "branch",        "own",   "replace", "unlisted", "ttl_seconds",
    "max_runs",  "max_children", "delegate_only", "ttl",   "timeout", "team",     "backend",
    "home_seed", "memory",       "pids",          "cpu",   NULL,
};

/* A worker's list adds to the default's, so that it cannot drop a deny by accident. */
static const char *const list_fields[] = {"allow", "only", "ask", "deny", "own", "home_seed"};

static int apply_defaults(const json_t *defaults, json_t *entry, json_t **out, struct error *err)
{
    if (json_expect_keys(entry, worker_fields, err) < 0)
        return -1;
    CLEANUP(json_free) json_t *merged = defaults ? json_deep_copy(defaults) : json_object();
    if (json_object_get(entry, "ttl") || json_object_get(entry, "ttl_seconds")) {
        json_object_del(merged, "ttl");
        json_object_del(merged, "ttl_seconds");
    }
    json_object_update(merged, entry);
    for (size_t i = 0; i < COUNT(list_fields); i++) {
        CLEANUP(strings_done) struct strings items = {0};
        if (json_get_strings(defaults, list_fields[i], OPTIONAL, &items, err) < 0 ||
            json_get_strings(entry, list_fields[i], OPTIONAL, &items, err) < 0)
            return -1;
        json_put(merged, list_fields[i], json_from_strings(&items));
    }
    *out = TAKE(merged);
    return 0;
}

/* The take_ functions remove what is not the mint route's from the request. */
static int take_text(json_t *request, const char *key, char **out, struct error *err)
{
    int result = json_get_text(request, key, OPTIONAL, out, err);
    json_object_del(request, key);
    return result;
}

/* A number counts seconds. */
static int take_duration(json_t *request, const char *key, int64_t *out_ms, struct error *err)
{
    const json_t *value = json_object_get(request, key);
    CLEANUP(string_free) char *text = NULL;
    if (json_is_integer(value))
        json_put(request, key, json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(value)));
    if (take_text(request, key, &text, err) < 0)
        return -1;
    return text && duration_parse(text, out_ms, err) < 0 ? error_wrap(err, "\"%s\"", key) : 0;
}

static void add_flag(struct task *task, const char *flag, const char *value)
{
    if (value)
        strings_adopt(&task->words, xasprintf("%s=%s", flag, value));
}

static int take_times(struct task *task, struct error *err)
{
    int64_t ttl_ms = 0;
    int64_t timeout_ms = 0;
    if (take_duration(task->request, "ttl", &ttl_ms, err) < 0 ||
        take_duration(task->request, "timeout", &timeout_ms, err) < 0)
        return -1;
    if (ttl_ms && json_object_get(task->request, "ttl_seconds"))
        return error_set(err, ERR_USAGE, "give \"ttl\" or \"ttl_seconds\", not both");
    if (ttl_ms)
        mint_request_set_ttl(task->request, ttl_ms);
    if (timeout_ms)
        strings_adopt(&task->words, xasprintf("--timeout=%.3fs", (double)timeout_ms / 1000));
    mint_request_cover(task->request, timeout_ms);
    return json_get_integer(task->request, "ttl_seconds", REQUIRED, 1, INT32_MAX, &task->ttl_s,
                            err);
}

static int take_surroundings(struct task *task, struct error *err)
{
    CLEANUP(string_free) char *team = NULL;
    CLEANUP(string_free) char *backend_name = NULL;
    CLEANUP(strings_done) struct strings seeds = {0};
    const struct backend *backend = NULL;
    if (take_text(task->request, "team", &team, err) < 0 ||
        (team && name_check_team(team, err) < 0) ||
        take_text(task->request, "backend", &backend_name, err) < 0 ||
        backend_find(backend_name, &backend, err) < 0 ||
        json_get_strings(task->request, "home_seed", OPTIONAL, &seeds, err) < 0)
        return -1;
    json_object_del(task->request, "home_seed");
    if (team)
        mint_request_allow(task->request, "team", team);
    add_flag(task, "--team", team);
    add_flag(task, "--backend", backend_name);
    for (size_t i = 0; i < seeds.count; i++)
        add_flag(task, "--home-seed", seeds.items[i]);
    return 0;
}

static int take_command(struct task *task, struct error *err)
{
    bool is_line = json_is_string(json_object_get(task->request, "command"));
    CLEANUP(strings_done) struct strings command = {0};
    if (json_get_strings(task->request, "command", REQUIRED, &command, err) < 0)
        return -1;
    json_object_del(task->request, "command");
    if (command.count == 0 || !command.items[0][0])
        return error_set(err, ERR_USAGE, "\"command\" is empty");
    if (is_line) {
        task->line = xstrdup(command.items[0]);
        add_flag(task, "-c", task->line);
        return 0;
    }
    struct buf line = {0};
    for (size_t i = 0; i < command.count; i++) {
        buf_add_text(&line, i ? " " : "");
        text_shell_quote(&line, command.items[i]);
    }
    task->line = buf_take(&line);
    strings_add(&task->words, "--");
    strings_add_all(&task->words, &command);
    return 0;
}

static int read_task(const json_t *defaults, json_t *entry, struct task *task, struct error *err)
{
    if (apply_defaults(defaults, entry, &task->request, err) < 0 ||
        json_get_text(task->request, "actor", REQUIRED, &task->actor, err) < 0 ||
        name_check_actor(task->actor, err) < 0 ||
        json_get_text(task->request, "worktree", OPTIONAL, &task->worktree, err) < 0)
        return -1;
    if (!task->worktree)
        task->worktree = xstrdup(task->actor);
    if (name_check_worktree(task->worktree, err) < 0)
        return -1;
    json_put(task->request, "worktree", json_bytes(task->worktree));
    add_flag(task, "--worktree", task->worktree);
    return take_times(task, err) < 0 || take_surroundings(task, err) < 0 ? -1
                                                                         : take_command(task, err);
}

static int check_last_is_new(const struct swarm_plan *plan, struct error *err)
{
    const char *actor = plan->tasks[plan->count - 1].actor;
    for (size_t i = 0; i + 1 < plan->count; i++)
        if (plan->tasks[i].actor && strcmp(plan->tasks[i].actor, actor) == 0)
            return error_set(err, ERR_USAGE, "worker %zu has this actor too; rename one", i + 1);
    return 0;
}

static int read_document(const struct document *file, struct swarm_plan *plan, json_t *problems,
                         struct error *err)
{
    const json_t *document = file->root;
    json_t *workers = NULL;
    json_t *defaults = NULL;
    plan->jobs = PLAN_MAX_WORKERS;
    if (json_expect_keys(document, plan_fields, err) < 0 ||
        json_get_member(document, "workers", REQUIRED, JSON_ARRAY, &workers, err) < 0 ||
        json_get_member(document, "defaults", OPTIONAL, JSON_OBJECT, &defaults, err) < 0 ||
        json_get_integer(document, "jobs", OPTIONAL, 1, PLAN_MAX_WORKERS, &plan->jobs, err) < 0)
        return -1;
    if (defaults && json_expect_keys(defaults, worker_fields, err) < 0)
        return error_wrap(err, "\"defaults\"");
    if (json_array_size(workers) == 0 || json_array_size(workers) > PLAN_MAX_WORKERS)
        return error_set(err, ERR_USAGE, "\"workers\" must list from 1 to %d", PLAN_MAX_WORKERS);

    for (size_t i = 0; i < json_array_size(workers); i++) {
        json_t *entry = json_array_get(workers, i);
        struct error problem;
        if (read_task(defaults, entry, APPEND(plan->tasks, plan->count), &problem) == 0 &&
            check_last_is_new(plan, &problem) == 0)
            continue;
        const char *actor = json_peek_text(entry, "actor");
        CLEANUP(string_free)
        char *name = actor[0] ? xasprintf("worker %zu (%.40s)", i + 1, actor)
                              : xasprintf("worker %zu", i + 1);
        /*
         * A task is read from a copy with the defaults filled in, which has no place in the file.
         */
        if (problem.place.container != entry)
            problem.place = (struct place_in_json){workers, i + 1};
        document_place(file, &problem);
        problems_add(problems, name, &problem);
    }
    return 0;
}

int swarm_plan_read(const char *path, struct swarm_plan *out, json_t *problems, struct error *err)
{
    CLEANUP(document_done) struct document file = {0};
    if (document_open(path, PLAN_MAX_BYTES, &file, err) < 0)
        return -1;
    return read_document(&file, out, problems, err) < 0 ? document_blame(&file, err) : 0;
}

void swarm_plan_done(struct swarm_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        struct task *task = &plan->tasks[i];
        free(task->actor);
        free(task->worktree);
        free(task->line);
        strings_done(&task->words);
        json_decref(task->request);
    }
    free(plan->tasks);
}
