#include "cli/swarm/command.h"

#include <stdlib.h>

#include "agents/launch.h"
#include "base/alloc.h"
#include "base/text.h"
#include "cli/agent/program.h"

static void add_prompt(const struct task *task, bool has_failed, struct strings *out)
{
    struct buf prompt = {0};
    /* With the blank and the ending, no agent takes it for a flag or one of its own verbs. */
    buf_printf(&prompt, "%s%s\n\nCommit whatever you change: uncommitted work counts as a failure.",
               task->prompt[0] == '-' ? " " : "", task->prompt);
    if (task->check)
        buf_printf(&prompt, "\nThis must pass afterwards: %s", task->check);
    if (has_failed)
        buf_add_text(&prompt, "\nAn earlier try did not succeed, and its work is still here. Read "
                              "its log first, from the shell: cat \"$WRIT_FAILURE_LOG\"");
    strings_add(out, task->agent->launch->one_task);
    strings_adopt(out, buf_take(&prompt));
    strings_add_all(out, &task->words);
}

void command_spell(const struct task *task, const struct command_setting *setting,
                   struct strings *out)
{
    bool is_agent = task->agent && setting->stage == STAGE_WORK;
    const char *line = setting->stage == STAGE_CHECK ? task->check : task->line;
    STRINGS_ADD(out, "writ", is_agent ? "agent" : "run", "--standing");
    strings_adopt(out, xconcat("--report=", setting->report));
    if (setting->failure_log)
        strings_adopt(out, xconcat("--failure-log=", setting->failure_log));
    strings_add_all(out, &task->flags);
    if (is_agent) {
        if (setting->repo)
            strings_adopt(out, xconcat("--repo=", setting->repo));
        STRINGS_ADD(out, "--minted", task->agent->name, "--");
        add_prompt(task, setting->failure_log != NULL, out);
    } else if (line) {
        strings_adopt(out, xconcat("-c=", line));
    } else {
        strings_add(out, "--");
        strings_add_all(out, &task->words);
    }
}

static int spell_agent(const struct task *task, struct strings *out, struct error *err)
{
    /* Or the other workers would see the agent's installation. */
    CLEANUP(string_free) char *path = xstrdup_optional(getenv("PATH"));
    int result = program_find(task->agent, out, err);
    if (path)
        setenv("PATH", path, true);
    CLEANUP(strings_done) struct strings given = {0};
    add_prompt(task, false, &given);
    task->agent->launch->spell(&given, NULL, out);
    return result;
}

int command_line(const struct task *task, char **out, struct error *err)
{
    CLEANUP(strings_done) struct strings words = {0};
    if (!task->agent)
        strings_add_all(&words, &task->words);
    else if (spell_agent(task, &words, err) < 0)
        return -1;
    struct buf line = {0};
    buf_add_text(&line, task->line ? task->line : "");
    for (size_t i = 0; i < words.count; i++) {
        buf_add_text(&line, i ? " " : "");
        text_shell_quote(&line, words.items[i]);
    }
    *out = buf_take(&line);
    return 0;
}
