#include "cli/hook/install/trial.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "cli/hook/caller.h"
#include "cli/hook/settings/entries.h"

static int require_this_program(const struct agent *agent, const char *program, struct error *err)
{
    CLEANUP(string_free) char *own = NULL;
    CLEANUP(string_free) char *real = realpath(program, NULL);
    if (file_real_path("/proc/self/exe", &own, err) < 0)
        return -1;
    /* The agent's PATH decides on a bare name. */
    if (!strchr(program, '/') || (real && strcmp(real, own) == 0))
        return 0;
    return error_set(err, ERR_USAGE, "it starts %s, which is %s\nrun `writ hook install %s` again",
                     program, real ? "another copy of Writ" : "missing", agent->name);
}

static int enter(const struct agent *agent, const char *token_file, const char *directory,
                 struct error *err)
{
    struct argument given = {flag_find(common_flags, span_of("--token-file")), .text = token_file};
    struct arguments arguments = {&given, .count = token_file != NULL};
    CLEANUP(caller_done) struct hook_caller caller = {.agent = agent};
    if (caller_open(&arguments, &caller, err) < 0 || caller_locate(&caller, directory, err) < 0)
        return -1;
    CLEANUP(ruling_done) struct ruling ruling = {0};
    CLEANUP(json_free) json_t *entry = caller_question(&caller, "worktree", caller.worktree->name);
    return caller_check(&caller, entry, &ruling, err);
}

int trial_run(const struct agent *agent, const json_t *entry, const char *directory,
              struct error *err)
{
    CLEANUP(string_free) char *program = NULL;
    CLEANUP(string_free) char *token_file = NULL;
    if (entries_read(agent, entry, &program, &token_file, err) < 0 ||
        require_this_program(agent, program, err) < 0)
        return -1;
    if (!token_file && !setting_of("WRIT_TOKEN"))
        return error_set(err, ERR_NO_TOKEN,
                         "it has no token, so every call is refused\n"
                         "install it with --token-file, or start %s with WRIT_TOKEN set",
                         agent->title);
    return enter(agent, token_file, directory, err) < 0
               ? error_wrap(err, "calls that are made here are refused")
               : 0;
}
