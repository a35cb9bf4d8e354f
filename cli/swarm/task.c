#include "cli/swarm/task.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "cli/agent/renewal.h"
#include "cli/token/mint.h"
#include "executor/backends/backend.h"
#include "policy/pattern/name.h"
#include "policy/pattern/pattern.h"

#define PROMPT_MAX_BYTES 100000 /* it becomes one argument of a program */
#define MAX_RETRIES 100

static const char *const merge_fields[] = {"check", "allow", "squash", NULL};

const char *const task_fields[] = {
    "actor",    "command",     "preset",   "allow",        "only",         "ask",
    "deny",     "repo",        "worktree", "branch",       "own",          "replace",
    "unlisted", "ttl_seconds", "max_runs", "max_children", "max_requests", "delegate_only",
    "ttl",      "timeout",     "team",     "backend",      "home_seed",    "memory",
    "pids",     "cpu",         "agent",    "prompt",       "needs",        "check",
    "retries",  "merge",       NULL,
};

/* A worker's list adds to the default's, so that it cannot drop a deny by accident. */
static const char *const list_fields[] = {"allow", "only", "ask", "deny", "own", "home_seed"};

static int apply_defaults(const json_t *defaults, json_t *entry, json_t **out, struct error *err)
{
    if (json_expect_keys(entry, task_fields, err) < 0)
        return -1;
    CLEANUP(json_free) json_t *merged = defaults ? json_deep_copy(defaults) : json_object();
    if (json_object_get(entry, "ttl") || json_object_get(entry, "ttl_seconds")) {
        json_object_del(merged, "ttl");
        json_object_del(merged, "ttl_seconds");
    }
    if (json_object_get(entry, "command")) {
        json_object_del(merged, "agent");
        json_object_del(merged, "prompt");
    }
    if (json_object_get(entry, "agent") || json_object_get(entry, "prompt"))
        json_object_del(merged, "command");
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

static int take_strings(json_t *request, const char *key, struct strings *out, struct error *err)
{
    int result = json_get_strings(request, key, OPTIONAL, out, err);
    json_object_del(request, key);
    return result;
}

/* Text that must say something if it is there. */
static int take_words(json_t *request, const char *key, char **out, struct error *err)
{
    if (take_text(request, key, out, err) < 0)
        return -1;
    if (*out && span_trim(span_of(*out)).len == 0)
        return error_set(err, ERR_USAGE, "\"%s\" is empty", key);
    return 0;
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
        strings_adopt(&task->flags, xasprintf("%s=%s", flag, value));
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
        strings_adopt(&task->flags, xasprintf("--timeout=%.3fs", (double)timeout_ms / 1000));
    if (task->agent && !timeout_ms && !json_object_get(task->request, "ttl_seconds"))
        mint_request_set_ttl(task->request, AGENT_TTL_MS);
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
        take_strings(task->request, "home_seed", &seeds, err) < 0)
        return -1;
    if (task->agent && seeds.count > 0)
        return error_set(err, ERR_USAGE,
                         "an \"agent\" takes no \"home_seed\"; Writ brings its settings in");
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
    if (is_line)
        task->line = xstrdup(command.items[0]);
    else
        strings_add_all(&task->words, &command);
    return 0;
}

static int take_work(struct task *task, struct error *err)
{
    CLEANUP(strings_done) struct strings agent = {0};
    if (take_strings(task->request, "agent", &agent, err) < 0 ||
        take_words(task->request, "prompt", &task->prompt, err) < 0)
        return -1;
    if (agent.count == 0 && !task->prompt)
        return take_command(task, err);
    if (json_object_get(task->request, "command"))
        return error_set(err, ERR_USAGE, "give \"command\", or \"agent\" and \"prompt\", not both");
    if (agent.count == 0 || !task->prompt)
        return error_set(err, ERR_USAGE,
                         "\"agent\" and \"prompt\" go together, and one is missing");
    if (strlen(task->prompt) > PROMPT_MAX_BYTES)
        return error_set(err, ERR_TOO_LARGE,
                         "\"prompt\" exceeds %d bytes; put the rest in a file, and name that",
                         PROMPT_MAX_BYTES);
    strings_add_all(&task->words, &(struct strings){agent.items + 1, agent.count - 1});
    return agent_find(agent.items[0], agent_can_launch, &task->agent, err);
}

static int take_tries(struct task *task, struct error *err)
{
    if (take_words(task->request, "check", &task->check, err) < 0 ||
        json_get_integer(task->request, "retries", OPTIONAL, 0, MAX_RETRIES, &task->retries, err) <
            0)
        return -1;
    json_object_del(task->request, "retries");
    const json_t *budget = json_object_get(task->request, "max_runs");
    int runs = (int)(task->retries + 1) * (task->check ? 2 : 1);
    if (runs > 1 && json_is_integer(budget) && json_integer_value(budget) < runs)
        return error_set(err, ERR_USAGE,
                         "its tries and checks may take %d runs; raise \"max_runs\"", runs);
    return 0;
}

static int read_merge(const json_t *value, struct task_merge *out, struct error *err)
{
    out->is_wanted = json_is_true(value) || json_is_object(value);
    if (!value || json_is_null(value) || json_is_boolean(value))
        return 0;
    if (!json_is_object(value))
        return error_set(err, ERR_USAGE, "\"merge\" must be true, false or an object");
    CLEANUP(json_free) json_t *terms = json_deep_copy(value);
    out->no_check = json_is_false(json_object_get(terms, "check"));
    if (json_expect_keys(terms, merge_fields, err) < 0 ||
        (!out->no_check && take_words(terms, "check", &out->check, err) < 0) ||
        take_strings(terms, "allow", &out->allow, err) < 0 ||
        json_get_bool(terms, "squash", OPTIONAL, &out->squash, err) < 0)
        return error_wrap(err, "\"merge\"");
    if (out->no_check && out->allow.count > 0)
        return error_set(err, ERR_USAGE, "\"merge\": \"allow\" has no effect with no check");
    return 0;
}

static int take_links(struct task *task, struct error *err)
{
    CLEANUP(strings_done) struct strings own = {0};
    if (take_strings(task->request, "needs", &task->need_names, err) < 0 ||
        read_merge(json_object_get(task->request, "merge"), &task->merge, err) < 0 ||
        json_get_strings(task->request, "own", OPTIONAL, &own, err) < 0)
        return -1;
    json_object_del(task->request, "merge");
    strings_sort_unique(&task->need_names);
    if (task->merge.is_wanted && strcmp(task->worktree, ".") == 0)
        return error_set(err, ERR_USAGE, "the main checkout has no base to \"merge\" into");
    return pattern_normalize_owned(&own, &task->own, err);
}

int task_read(const json_t *defaults, json_t *entry, struct task *task, struct error *err)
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
    task->work = json_object();
    for (const char *const *key = LIST("command", "agent", "prompt", "needs", "repo", "worktree");
         *key; key++)
        json_object_set(task->work, *key, json_object_get(task->request, *key));
    if (take_work(task, err) < 0 || take_times(task, err) < 0 || take_surroundings(task, err) < 0 ||
        take_tries(task, err) < 0)
        return -1;
    return take_links(task, err);
}

void task_done(struct task *task)
{
    free(task->actor);
    free(task->worktree);
    json_decref(task->request);
    strings_done(&task->own);
    strings_done(&task->flags);
    json_decref(task->work);
    free(task->line);
    strings_done(&task->words);
    free(task->prompt);
    free(task->check);
    strings_done(&task->need_names);
    free(task->needs);
    free(task->merge.check);
    strings_done(&task->merge.allow);
}
