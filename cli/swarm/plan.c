#include "cli/swarm/plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "cli/swarm/needs.h"
#include "cli/swarm/problems.h"

#define PLAN_MAX_BYTES (16 << 20)

static const char *const plan_fields[] = {"workers", "defaults", "jobs", "merge", NULL};

static int check_last_is_new(const struct swarm_plan *plan, struct error *err)
{
    const char *actor = plan->tasks[plan->count - 1].actor;
    for (size_t i = 0; i + 1 < plan->count; i++)
        if (plan->tasks[i].actor && strcmp(plan->tasks[i].actor, actor) == 0)
            return error_set(err, ERR_USAGE, "worker %zu has this actor too; rename one", i + 1);
    return 0;
}

/* The plan's own "merge" is one more default. */
static int read_defaults(const json_t *document, json_t **out, struct error *err)
{
    json_t *defaults = NULL;
    json_t *merge = json_object_get(document, "merge");
    if (json_get_member(document, "defaults", OPTIONAL, JSON_OBJECT, &defaults, err) < 0)
        return -1;
    if (defaults && json_expect_keys(defaults, task_fields, err) < 0)
        return error_wrap(err, "\"defaults\"");
    if (merge && json_object_get(defaults, "merge"))
        return error_set(err, ERR_USAGE,
                         "give \"merge\" in the plan or its \"defaults\", not both");
    *out = defaults ? json_copy(defaults) : json_object();
    json_object_set(*out, "merge", merge);
    return 0;
}

static void add_problem(const struct document *file, size_t index, struct error *problem,
                        json_t *problems)
{
    const json_t *workers = json_object_get(file->root, "workers");
    const json_t *entry = json_array_get(workers, index);
    const char *actor = json_peek_text(entry, "actor");
    CLEANUP(string_free)
    char *name = actor[0] ? xasprintf("worker %zu (%.40s)", index + 1, actor)
                          : xasprintf("worker %zu", index + 1);
    /* A task is read from a copy with the defaults filled in, which has no place in the file. */
    if (problem->place.container != entry)
        problem->place = (struct place_in_json){workers, index + 1};
    document_place(file, problem);
    problems_add(problems, name, problem);
}

static int read_document(const struct document *file, struct swarm_plan *plan, json_t *problems,
                         struct error *err)
{
    const json_t *document = file->root;
    json_t *workers = NULL;
    CLEANUP(json_free) json_t *defaults = NULL;
    plan->jobs = PLAN_MAX_WORKERS;
    if (json_expect_keys(document, plan_fields, err) < 0 ||
        json_get_member(document, "workers", REQUIRED, JSON_ARRAY, &workers, err) < 0 ||
        json_get_integer(document, "jobs", OPTIONAL, 1, PLAN_MAX_WORKERS, &plan->jobs, err) < 0 ||
        read_defaults(document, &defaults, err) < 0)
        return -1;
    if (json_array_size(workers) == 0 || json_array_size(workers) > PLAN_MAX_WORKERS)
        return error_set(err, ERR_USAGE, "\"workers\" must list from 1 to %d", PLAN_MAX_WORKERS);

    struct error problem;
    for (size_t i = 0; i < json_array_size(workers); i++)
        if (task_read(defaults, json_array_get(workers, i), APPEND(plan->tasks, plan->count),
                      &problem) < 0 ||
            check_last_is_new(plan, &problem) < 0)
            add_problem(file, i, &problem, problems);

    int (*const passes[])(struct swarm_plan *, size_t, struct error *) = {needs_find, needs_order,
                                                                          needs_check};
    for (size_t pass = 0; pass < COUNT(passes) && json_array_size(problems) == 0; pass++)
        for (size_t i = 0; i < plan->count; i++)
            if (passes[pass](plan, i, &problem) < 0)
                add_problem(file, i, &problem, problems);
    return 0;
}

int swarm_plan_parse(const struct document *file, struct swarm_plan *out, json_t *problems,
                     struct error *err)
{
    return read_document(file, out, problems, err) < 0 ? document_blame(file, err) : 0;
}

int swarm_plan_read(const char *path, struct swarm_plan *out, json_t *problems, struct error *err)
{
    CLEANUP(document_done) struct document file = {0};
    if (document_open(path, PLAN_MAX_BYTES, &file, err) < 0)
        return -1;
    return swarm_plan_parse(&file, out, problems, err);
}

void swarm_plan_done(struct swarm_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++)
        task_done(&plan->tasks[i]);
    free(plan->tasks);
    free(plan->order);
    map_done(&plan->places);
}
