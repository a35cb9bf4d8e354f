#include "cli/hook/files.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"
#include "cli/hook/instructions.h"
#include "cli/hook/own_files.h"
#include "cli/hook/search.h"
#include "cli/hook/wrap.h"
#include "executor/paths/link_denies.h"
#include "executor/paths/links.h"
#include "executor/paths/path_answer.h"
#include "executor/session/place.h"
#include "executor/workspace/inherit/placing.h"
#include "policy/pattern/glob.h"

/* No sandbox stands behind a file tool, so it needs a right to the system's files too. */
static int open_judge(struct files *files, struct error *err)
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
                     answer->is_layered && files->caller->agent->hook->rewriting != REWRITING_NEVER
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
    if (own_files_admit(files->caller, action, real))
        return 0;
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

static int judge_path(struct files *files, const struct needs *needs, enum need_kind kind,
                      const char *path, struct error *err)
{
    CLEANUP(strings_done) struct strings names = {0};
    if (links_follow(path, NULL, &names, err) < 0)
        return -1;
    const char *real = names.items[names.count - 1];
    bool writes = kind == NEED_WRITE;
    if (!writes)
        link_denies_find_near(&files->judge.paths, &names);
    if (judge_names(files, writes ? ACTION_WRITE : ACTION_READ, &names, err) < 0 ||
        (writes && judge_entry(files, path, err) < 0) ||
        instructions_check(files, real, writes ? needs : NULL, err) < 0)
        return -1;
    /* The agent also looks in the directories that lead to a link. */
    if (names.count > 1 && instructions_check(files, path, NULL, err) < 0)
        return -1;

    struct stat status;
    if (kind == NEED_SEARCH && stat(real, &status) == 0 && S_ISDIR(status.st_mode))
        search_find_unreadable(&files->judge.paths, real, needs->filter, &files->left_out);
    return 0;
}

/* Nothing but root could make it a file's path. */
static bool starts_nowhere(const char *path)
{
    CLEANUP(string_free) char *top = xstrndup(path, 1 + strcspn(path + 1, "/"));
    return access(top, F_OK) < 0 && access("/", W_OK) < 0;
}

static int judge_need(struct files *files, const struct needs *needs, const struct need *need,
                      struct error *err)
{
    CLEANUP(string_free)
    char *path = need->resource[0] == '/' ? xstrdup(need->resource)
                                          : path_join(files->caller->directory, need->resource);
    /* Some tools apply ".." to the text, and some leave it to the kernel. */
    CLEANUP(string_free) char *normal = path_normalize(path);
    if (needs->may_name_no_file && starts_nowhere(normal))
        return 0;
    if (needs->guesses && need->resource[0] != '/' && access(normal, F_OK) < 0)
        return error_set(err, ERR_USAGE, "there is no %s; give the path in full, from /", normal);
    if (judge_path(files, needs, need->kind, normal, err) < 0)
        return -1;
    return strstr(path, "..") ? judge_path(files, needs, need->kind, path, err) : 0;
}

struct files files_new(const struct hook_caller *caller)
{
    return (struct files){caller, .questions = json_array()};
}

/* A link anywhere can make its target an obeyed file. The agent's session knows where links are. */
static void follow_all_links(struct files *files)
{
    CLEANUP(outline_done) struct outline outline = {0};
    CLEANUP(string_free) char *place = wrap_session_place(files->caller, files->judge.writ_home);
    session_fetch_outline(place, &outline);
    link_denies_find_all(&files->judge.paths, files->judge.origins->state, &outline);
}

int files_judge(struct files *files, const struct needs *needs, struct error *err)
{
    bool has_walked = false;
    for (const struct need *need = needs->items; need < needs->items + needs->count; need++) {
        if (!need_is_path(need))
            continue;
        if (open_judge(files, err) < 0)
            return -1;
        if (need->kind == NEED_WRITE && !has_walked)
            follow_all_links(files);
        has_walked |= need->kind == NEED_WRITE;
        if (judge_need(files, needs, need, err) < 0)
            return -1;
    }
    strings_sort_unique(&files->written);
    return 0;
}

int files_may_read(struct files *files, const struct strings *names, bool *out, struct error *err)
{
    if (open_judge(files, err) < 0)
        return -1;
    struct path_answer answer;
    link_denies_find_near(&files->judge.paths, names);
    path_answer_find(&files->judge.paths, ACTION_READ, names, &answer);
    *out = answer.decision.effect == EFFECT_ALLOW &&
           !why_reserved(files, ACTION_READ, names->items[names->count - 1]);
    return 0;
}

void files_done(struct files *files)
{
    host_judge_done(&files->judge);
    json_free(&files->questions);
    strings_done(&files->written);
    strings_done(&files->left_out);
}
