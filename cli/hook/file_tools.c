#include "cli/hook/file_tools.h"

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
    const char *reserved = files_why_reserved(files, action, real);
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

/* A link anywhere can make its target an obeyed file. The agent's session knows where links are. */
static void follow_all_links(struct files *files)
{
    CLEANUP(outline_done) struct outline outline = {0};
    CLEANUP(string_free) char *place = wrap_session_place(files->caller, files->judge.writ_home);
    session_fetch_outline(place, &outline);
    link_denies_find_all(&files->judge.paths, files->judge.origins->state, &outline);
}

int file_tools_judge(struct files *files, const struct needs *needs, struct error *err)
{
    bool has_walked = false;
    for (const struct need *need = needs->items; need < needs->items + needs->count; need++) {
        if (!need_is_path(need))
            continue;
        if (files_open(files, err) < 0)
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
