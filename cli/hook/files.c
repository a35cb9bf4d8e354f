#include "cli/hook/files.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"
#include "cli/hook/search.h"
#include "executor/paths/link_denies.h"
#include "executor/paths/links.h"
#include "executor/paths/path_answer.h"
#include "executor/workspace/inherit/placing.h"
#include "policy/glob.h"

/* No sandbox stands behind a file tool, so it needs a right to the system's files too. */
static int open_judge(struct files *files, struct error *err)
{
    const struct caller *caller = files->caller;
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
    return 0;
}

static bool is_same_file(const char *path, const char *other)
{
    struct stat one;
    struct stat two;
    return other && stat(path, &one) == 0 && stat(other, &two) == 0 && one.st_dev == two.st_dev &&
           one.st_ino == two.st_ino;
}

/* What only a tool outside the sandbox could reach. */
static const char *why_reserved(const struct files *files, enum action action, const char *path)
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

static void add_question(struct files *files, enum action action, const struct path_answer *answer)
{
    CLEANUP(json_free)
    json_t *question = caller_question(files->caller, action_name(action, NULL), answer->path);
    path_answer_describe(answer, &files->judge.paths, question);
    for (size_t i = 0; i < json_array_size(files->questions); i++)
        if (json_equal(json_array_get(files->questions, i), question))
            return;
    json_array_append(files->questions, question);
}

static int refuse(const struct files *files, enum action action, const struct path_answer *answer,
                  struct error *err)
{
    struct request request = {
        action, .resource = (char *)path_judge_spell(&files->judge.paths, answer->path)};
    struct error refusal;
    (void)!decision_require(&answer->decision, &request, &refusal);
    return error_set(err, ERR_DENIED, "%s%s", refusal.message,
                     answer->is_layered && files->caller->agent->hook.rewrites
                         ? "\n  a shell command can make it inside the sandbox, in a private layer "
                           "that the host does not see"
                         : "");
}

static int require_on_host(const struct files *files, const char *path, struct error *err)
{
    const struct origins *origins = files->judge.origins;
    const char *relative = path_below(origins->bounds.root, path);
    CLEANUP(overlays_done) struct overlays overlays = {0};
    overlays_read(origins->state, &overlays);
    const struct overlay *overlay = relative ? overlays_find(&overlays, relative) : NULL;
    if (!overlay || placing_look(origins->bounds.root, overlay->path) == OCCUPANCY_TAKEN)
        return 0;
    return error_set(err, ERR_DENIED,
                     "%s exists only inside the sandbox, so this tool cannot see %s\n"
                     "  use a shell command, such as cat, grep or sed",
                     overlay->path, relative);
}

static int judge_names(struct files *files, enum action action, const struct strings *names,
                       struct error *err)
{
    const char *real = names->items[names->count - 1];
    const char *reserved = why_reserved(files, action, real);
    if (reserved)
        return error_set(err, ERR_DENIED, "refused: %s \"%s\"\n  %s; no right reaches it",
                         action_name(action, NULL), real, reserved);
    struct path_answer answer;
    path_answer_find(&files->judge.paths, action, names, &answer);
    if (answer.decision.effect == EFFECT_DENY)
        return refuse(files, action, &answer, err);
    if (require_on_host(files, real, err) < 0)
        return -1;
    if (answer.decision.effect == EFFECT_ASK)
        add_question(files, action, &answer);
    if (action == ACTION_WRITE)
        strings_add(&files->written, real);
    return 0;
}

/* A tool that deletes or replaces a link changes the directory that the link is in. */
static int judge_entry(struct files *files, const char *path, struct error *err)
{
    CLEANUP(string_free) char *parent = path_parent(path);
    CLEANUP(string_free) char *real = checkout_resolve("/", parent);
    CLEANUP(strings_done) struct strings entry = {0};
    strings_adopt(&entry, path_join(real, path_name(path)));
    struct stat status;
    if (lstat(entry.items[0], &status) < 0 || !S_ISLNK(status.st_mode))
        return 0;
    return judge_names(files, ACTION_WRITE, &entry, err);
}

static int judge_path(struct files *files, enum need_kind kind, const char *path,
                      const char *filter, struct error *err)
{
    CLEANUP(strings_done) struct strings names = {0};
    if (links_follow(path, NULL, &names, err) < 0)
        return -1;
    if (kind == NEED_WRITE)
        return judge_names(files, ACTION_WRITE, &names, err) < 0 ? -1
                                                                 : judge_entry(files, path, err);

    link_denies_find_near(&files->judge.paths, &names);
    if (judge_names(files, ACTION_READ, &names, err) < 0)
        return -1;
    struct stat status;
    const char *real = names.items[names.count - 1];
    if (kind == NEED_READ || stat(real, &status) < 0 || !S_ISDIR(status.st_mode))
        return 0;
    return search_judge(&files->judge.paths, real, filter, err);
}

int files_judge(const struct caller *caller, const struct needs *needs, struct files *out,
                struct error *err)
{
    *out = (struct files){caller, .questions = json_array()};
    if (open_judge(out, err) < 0)
        return -1;
    /* A link anywhere can make its target a file that the host obeys, so a write pays for a walk.
     */
    if (needs->items[0].kind == NEED_WRITE)
        link_denies_find_all(&out->judge.paths, out->judge.origins->state);

    for (const struct need *need = needs->items; need < needs->items + needs->count; need++) {
        CLEANUP(string_free)
        char *path = need->resource[0] == '/' ? xstrdup(need->resource)
                                              : path_join(caller->directory, need->resource);
        /* Some tools apply ".." to the text, and some leave it to the kernel. */
        CLEANUP(string_free) char *normal = path_normalize(path);
        if (needs->guesses && need->resource[0] != '/' && access(normal, F_OK) < 0)
            return error_set(err, ERR_USAGE, "there is no %s; give the path in full, from /",
                             normal);
        if (judge_path(out, need->kind, normal, needs->filter, err) < 0 ||
            (strstr(path, "..") && judge_path(out, need->kind, path, needs->filter, err) < 0))
            return -1;
    }
    strings_sort_unique(&out->written);
    return 0;
}

void files_done(struct files *files)
{
    host_judge_done(&files->judge);
    json_free(&files->questions);
    strings_done(&files->written);
}
