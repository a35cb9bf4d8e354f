#include "cli/swarm/needs.h"

#include <string.h>

#include "base/alloc.h"
#include "policy/mint/mint.h"

int needs_find(struct swarm_plan *plan, size_t index, struct error *err)
{
    if (plan->places.count == 0)
        for (size_t i = 0; i < plan->count; i++)
            map_at(&plan->places, plan->tasks[i].actor)->number = i;
    struct task *task = &plan->tasks[index];
    for (size_t i = 0; i < task->need_names.count; i++) {
        const struct map_value *place = map_find(&plan->places, task->need_names.items[i]);
        if (!place)
            return error_set(err, ERR_USAGE, "it needs \"%.80s\", and no worker has that actor",
                             task->need_names.items[i]);
        *APPEND(task->needs, task->need_count) = place->number;
    }
    return 0;
}

/* On a cycle, `trail` gets the actors that lead into it, the last first. */
static bool visit(struct swarm_plan *plan, size_t index, struct strings *trail)
{
    struct task *task = &plan->tasks[index];
    if (task->mark == TASK_OPEN)
        strings_add(trail, task->actor);
    if (task->mark != TASK_UNSEEN)
        return task->mark == TASK_ORDERED;

    task->mark = TASK_OPEN;
    for (size_t i = 0; i < task->need_count && trail->count == 0; i++) {
        size_t need = task->needs[i];
        if (!visit(plan, need, trail))
            strings_add(trail, task->actor);
        task->follows[need / CHAR_BIT] |= (uint8_t)(1U << need % CHAR_BIT);
        for (size_t byte = 0; byte < sizeof(task->follows); byte++)
            task->follows[byte] |= plan->tasks[need].follows[byte];
    }
    /* Also after a cycle, so that each is reported once. */
    task->mark = TASK_ORDERED;
    *APPEND(plan->order, plan->ordered) = index;
    return trail->count == 0;
}

int needs_order(struct swarm_plan *plan, size_t index, struct error *err)
{
    CLEANUP(strings_done) struct strings trail = {0};
    if (visit(plan, index, &trail))
        return 0;
    CLEANUP(buf_done) struct buf chain = {0};
    for (size_t i = trail.count; i-- > 0;)
        buf_printf(&chain, "%s%s", trail.items[i], i ? " needs " : "");
    return error_set(err, ERR_USAGE, "\"needs\" form a cycle: %s", buf_text(&chain));
}

bool needs_follows(const struct task *task, size_t index)
{
    return task->follows[index / CHAR_BIT] & (1U << index % CHAR_BIT);
}

static bool same_repo(const struct task *one, const struct task *other)
{
    return strcmp(json_peek_text(one->work, "repo"), json_peek_text(other->work, "repo")) == 0;
}

bool needs_same_worktree(const struct task *one, const struct task *other)
{
    return same_repo(one, other) && strcmp(one->worktree, other->worktree) == 0;
}

/* The server sees no overlap with a token that is minted later, so it is looked for here. */
static int check_paths(struct swarm_plan *plan, size_t index, struct error *err)
{
    struct task *task = &plan->tasks[index];
    for (size_t i = 0; i < plan->count && task->need_count > 0; i++) {
        struct task *other = &plan->tasks[i];
        if (i == index || needs_follows(other, index) || !same_repo(task, other))
            continue;
        CLEANUP(string_free) char *example = mint_own_overlap(&task->own, &other->own);
        if (example && !needs_follows(task, i))
            return error_set(err, ERR_CONFLICT,
                             "%s owns %s too; choose other paths, or have one need the other",
                             other->actor, example);
        task->inherits_paths |= example != NULL;
        other->yields_paths |= example != NULL;
    }
    return 0;
}

int needs_check(struct swarm_plan *plan, size_t index, struct error *err)
{
    const struct task *task = &plan->tasks[index];
    for (size_t i = 0; i < plan->count; i++) {
        const struct task *need = &plan->tasks[i];
        if (!needs_follows(task, i) || needs_same_worktree(task, need) || !same_repo(task, need))
            continue;
        if (strcmp(task->worktree, ".") == 0)
            return error_set(err, ERR_USAGE,
                             "the main checkout cannot start from the work of %s; name a worktree",
                             need->actor);
        if (task->merge.is_wanted && need->merge.squash)
            return error_set(err, ERR_USAGE,
                             "it has the commits of %s, which a squash would leave off the base; "
                             "give %s \"merge\": false, or no \"squash\"",
                             need->actor, need->actor);
    }
    return check_paths(plan, index, err);
}
