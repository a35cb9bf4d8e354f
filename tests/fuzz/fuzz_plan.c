/* A swarm's plan. */
#include "cli/swarm/command.h"
#include "cli/swarm/needs.h"
#include "tests/fuzz/fuzz.h"

/* Each task comes once, and after all that it needs. */
static void check_order(const struct swarm_plan *plan)
{
    bool has_come[PLAN_MAX_WORKERS] = {false};
    HOLDS(plan->ordered == plan->count);
    for (size_t i = 0; i < plan->ordered; i++) {
        const struct task *task = &plan->tasks[plan->order[i]];
        for (size_t other = 0; other < plan->count; other++)
            HOLDS(has_come[other] || !needs_follows(task, other));
        for (size_t need = 0; need < task->need_count; need++)
            HOLDS(needs_follows(task, task->needs[need]));
        HOLDS(!has_come[plan->order[i]]);
        has_come[plan->order[i]] = true;
    }
}

static void check_task(const struct task *task)
{
    HOLDS(!strchr(task->actor, '/') && !task->agent == !task->prompt);
    HOLDS(task->agent ? !task->line : !task->line != !task->words.count);
    for (const char *const *own = LIST("command", "agent", "prompt", "needs", "check", "merge");
         *own; own++)
        HOLDS(!json_object_get(task->request, *own));
    CLEANUP(strings_done) struct strings words = {0};
    command_spell(task, &(struct command_setting){STAGE_WORK, "/repo", "/report", "/log"}, &words);
    HOLDS(same_text(words.items[1], task->agent ? "agent" : "run"));
}

static void fuzz_file(const struct input *input)
{
    struct error err = {0};
    CLEANUP(document_done) struct document file = {0};
    CLEANUP(swarm_plan_done) struct swarm_plan plan = {0};
    CLEANUP(json_free) json_t *problems = json_array();
    if (!accepted(document_parse("plan.json", input->bytes, &file, &err), &err) ||
        !accepted(swarm_plan_parse(&file, &plan, problems, &err), &err) ||
        json_array_size(problems) > 0)
        return;
    check_order(&plan);
    for (size_t i = 0; i < plan.count; i++)
        check_task(&plan.tasks[i]);
}

const struct parser parsers[] = {{'p', fuzz_file}, {0}};
