#include "cli/hook/instructions.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "agents/hook/file_mentions.h"
#include "base/alloc.h"
#include "base/home.h"
#include "base/path.h"
#include "base/text.h"
#include "executor/paths/links.h"
#include "git/repo/beneath.h"
#include "policy/pattern/glob.h"

#define INSTRUCTIONS_MAX_BYTES (4 << 20)
#define INSTRUCTIONS_MAX_FILES 1000

struct trail {
    struct files *files;
    const char *written;      /* the real path that the call changes, or "" */
    const struct needs *call; /* or NULL */
    struct strings seen;
};

static void trail_done(struct trail *trail)
{
    strings_done(&trail->seen);
}

static int follow(struct trail *trail, const char *path, const char *importer, struct error *err);

static int follow_from(struct trail *trail, const char *directory, const char *mention,
                       const char *importer, struct error *err)
{
    CLEANUP(string_free) char *joined = path_join(directory, mention);
    CLEANUP(string_free) char *path = path_normalize(joined);
    return follow(trail, path, importer, err);
}

/* `directories` are those from which a relative path may be meant. */
static int follow_mentions(struct trail *trail, struct span text, const char *importer,
                           const struct strings *directories, struct error *err)
{
    CLEANUP(strings_done) struct strings mentions = {0};
    CLEANUP(string_free) char *home = NULL;
    if (file_mentions_find(text, &mentions, err) < 0 || home_of_user(&home, err) < 0)
        return error_wrap(err, "%s", importer);
    strings_sort_unique(&mentions);
    for (size_t i = 0; i < mentions.count; i++) {
        const char *mention = mentions.items[i];
        bool from_home = text_starts_with(mention, "~/");
        if ((from_home || mention[0] == '/') &&
            follow_from(trail, from_home ? home : "/", mention + from_home + 1, importer, err) < 0)
            return -1;
        for (size_t j = 0; mention[0] != '/' && j < directories->count; j++)
            if (follow_from(trail, directories->items[j], mention, importer, err) < 0)
                return -1;
    }
    return 0;
}

/* An edit that cannot be replayed exactly may still put its new text in. */
static void apply_edit(const struct needs *write, struct buf *text)
{
    CLEANUP(string_free) char *before = buf_take(text);
    const char *rest = before;
    for (const char *found; write->old_text && write->old_text[0] &&
                            text->len <= INSTRUCTIONS_MAX_BYTES &&
                            (found = strstr(rest, write->old_text));) {
        buf_add(text, rest, (size_t)(found - rest));
        buf_add_text(text, write->new_text);
        rest = found + strlen(write->old_text);
    }
    buf_printf(text, "%s\n%s", rest, write->new_text);
}

static int read_text(const struct trail *trail, const char *real, struct buf *out,
                     struct error *err)
{
    bool is_written = strcmp(real, trail->written) == 0;
    if (is_written && trail->call->content) {
        buf_add_text(out, trail->call->content);
        return 0;
    }
    if (beneath_read_path(real, INSTRUCTIONS_MAX_BYTES, out, err) < 0 && err->code != ERR_NOT_FOUND)
        return error_wrap(err, "the agent would load %s", real);
    for (size_t i = 0; i < out->len; i++)
        if (!out->data[i])
            out->data[i] = ' ';
    if (is_written && trail->call->new_text)
        apply_edit(trail->call, out);
    return 0;
}

/* The agents' manuals tell users to import their own notes from there. */
static bool is_users_note(const struct hook_caller *caller, const char *real)
{
    struct error ignored;
    CLEANUP(string_free) char *home = NULL;
    if (!text_ends_with(real, ".md") || agent_find_home(caller->agent, &home, &ignored) < 0)
        return false;
    CLEANUP(string_free) char *real_home = checkout_resolve("/", home);
    const char *relative = path_below(real_home, real);
    return relative && !strchr(relative, '/');
}

static int require_readable(struct trail *trail, const struct strings *names, const char *importer,
                            struct error *err)
{
    const char *real = names->items[names->count - 1];
    bool may_read = false;
    if (is_users_note(trail->files->caller, real))
        return 0;
    if (files_may_read(trail->files, names, &may_read, err) < 0)
        return -1;
    return may_read ? 0
                    : error_set(err, ERR_DENIED,
                                "refused: %s would load %s, which the token may not read\n"
                                "  %s %s it; take that out, or grant read:%s",
                                trail->files->caller->agent->title, real,
                                importer ? importer : names->items[0],
                                importer ? "imports" : "is a link to", real);
}

/* `importer` is NULL for a file that the agent looks for by itself. */
static int follow(struct trail *trail, const char *path, const char *importer, struct error *err)
{
    struct stat status;
    bool is_written = strcmp(path, trail->written) == 0;
    if ((!is_written && (stat(path, &status) < 0 || !S_ISREG(status.st_mode))) ||
        strings_contain(&trail->seen, path))
        return 0;
    if (trail->seen.count == INSTRUCTIONS_MAX_FILES)
        return error_set(err, ERR_TOO_LARGE, "the agent's instructions import more than %d files",
                         INSTRUCTIONS_MAX_FILES);
    strings_add(&trail->seen, path);

    CLEANUP(strings_done) struct strings names = {0};
    if (links_follow(path, NULL, &names, err) < 0 ||
        ((importer || names.count > 1) && require_readable(trail, &names, importer, err) < 0))
        return -1;
    const struct hook_caller *caller = trail->files->caller;
    const char *real = names.items[names.count - 1];
    if (!caller->agent->hook->imports || is_users_note(caller, real))
        return 0;

    CLEANUP(buf_wipe) struct buf text = {0};
    if (read_text(trail, real, &text, err) < 0)
        return -1;
    CLEANUP(strings_done) struct strings directories = {0};
    strings_adopt(&directories, path_parent(path));
    strings_adopt(&directories, path_parent(real));
    if (trail->call && trail->call->skill)
        strings_add(&directories, caller->directory);
    strings_sort_unique(&directories);
    return follow_mentions(trail, buf_span(&text), path, &directories, err);
}

static int follow_globs(struct trail *trail, const char *directory, const char *glob,
                        struct error *err)
{
    CLEANUP(strings_done) struct strings paths = {0};
    settings_glob(directory, glob, &paths);
    CLEANUP(string_free) char *plain = path_join(directory, glob);
    if (strcmp(plain, trail->written) == 0)
        strings_add(&paths, plain);
    for (size_t i = 0; i < paths.count; i++)
        if (follow(trail, paths.items[i], NULL, err) < 0)
            return -1;
    return 0;
}

int instructions_check(struct files *files, const char *path, const struct needs *write,
                       struct error *err)
{
    const struct hook_caller *caller = files->caller;
    CLEANUP(trail_done) struct trail trail = {files, write ? path : "", .call = write};
    /* Outside the worktree, what a call writes may be a note that the agent loads later. */
    if (!path_below(caller->worktree->root, path))
        return write && text_ends_with(path, ".md") ? follow(&trail, path, NULL, err) : 0;

    CLEANUP(string_free) char *directory = xstrdup(path);
    while (strcmp(directory, "/") != 0 && path_below(caller->worktree->root, directory)) {
        struct stat status;
        bool is_directory = stat(directory, &status) == 0 && S_ISDIR(status.st_mode);
        for (const char *const *glob = caller->agent->hook->instructions; *glob; glob++)
            if ((is_directory || write) && follow_globs(&trail, directory, *glob, err) < 0)
                return -1;
        char *parent = path_parent(directory);
        free(directory);
        directory = parent;
    }
    return 0;
}

int instructions_check_here(struct files *files, struct error *err)
{
    CLEANUP(string_free) char *real = checkout_resolve("/", files->caller->directory);
    return instructions_check(files, real, NULL, err);
}

int instructions_check_call(struct files *files, const struct needs *needs, struct error *err)
{
    const struct hook_caller *caller = files->caller;
    if (needs->starts_agent)
        return instructions_check_here(files, err);
    CLEANUP(trail_done) struct trail trail = {files, "", .call = needs};
    CLEANUP(strings_done) struct strings here = {0};
    strings_add(&here, caller->directory);
    if (needs->prompt)
        return follow_mentions(&trail, span_of(needs->prompt), "the prompt", &here, err);

    CLEANUP(string_free) char *name = glob_escape_fully(needs->skill);
    for (const char *const *place = caller->agent->hook->skills; *place; place++) {
        int before = (int)strcspn(*place, "*");
        CLEANUP(string_free)
        char *glob = xasprintf("%.*s%s%s", before, *place, name, *place + before + 1);
        if (follow_globs(&trail, caller_project(caller), glob, err) < 0)
            return -1;
    }
    return 0;
}
