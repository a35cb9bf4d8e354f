#include "cli/hook/files.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/path.h"
#include "executor/paths/link_denies.h"
#include "executor/paths/links.h"
#include "executor/paths/path_answer.h"
#include "policy/pattern/glob.h"

struct files files_new(const struct hook_caller *caller)
{
    return (struct files){caller, .questions = json_array()};
}

/* No sandbox stands behind a file tool, so it needs a right to the system's files too. */
int files_open(struct files *files, struct error *err)
{
    if (files->is_open)
        return 0;
    const struct hook_caller *caller = files->caller;
    struct host_judge_setting setting = {caller->session.client, caller->session.token,
                                         &caller->claims,        caller->repo,
                                         caller->worktree->name, CALLER_TIMEOUT_MS,
                                         .must_enter = true,     .project = &caller->project};
    if (host_judge_open(&setting, &files->judge, err) < 0)
        return -1;

    /* As a rule, so that a search meets it too. */
    CLEANUP(path_rules_done) struct path_rules own = {0};
    CLEANUP(string_free)
    char *token = caller->token_file ? realpath(caller->token_file, NULL) : NULL;
    if (token)
        path_rules_add_at(&own, token, "",
                          (struct path_rule){ROLE_DENY_READ, .why = "it is the hook's token"});
    path_judge_learn(&files->judge.paths, &own);
    files->is_open = true;
    return 0;
}

static bool is_same_file(const char *path, const char *other)
{
    struct stat one;
    struct stat two;
    return other && stat(path, &one) == 0 && stat(other, &two) == 0 && one.st_dev == two.st_dev &&
           one.st_ino == two.st_ino;
}

const char *files_why_reserved(const struct files *files, enum action action, const char *path)
{
    if (links_is_per_process(path))
        return "a name in it means another thing to each process";
    if (is_same_file(path, files->caller->token_file))
        return "it is the hook's token";
    if (action == ACTION_WRITE && is_same_file(path, "/proc/self/exe"))
        return "it is the hook's program";
    return !path_below(files->judge.paths.bounds.root, path) &&
                   glob_path_matches(span_of("**/.git"), span_of(path + 1))
               ? "it is git's own, so use git in the shell"
               : NULL;
}

int files_may_read(struct files *files, const struct strings *names, bool *out, struct error *err)
{
    if (files_open(files, err) < 0)
        return -1;
    struct path_answer answer;
    link_denies_find_near(&files->judge.paths, names);
    path_answer_find(&files->judge.paths, ACTION_READ, names, &answer);
    *out = answer.decision.effect == EFFECT_ALLOW &&
           !files_why_reserved(files, ACTION_READ, names->items[names->count - 1]);
    return 0;
}

void files_done(struct files *files)
{
    host_judge_done(&files->judge);
    json_free(&files->questions);
    strings_done(&files->written);
    strings_done(&files->left_out);
}
