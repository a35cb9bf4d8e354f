#include "executor/paths/hidden_programs.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "executor/manifest/manifest.h"
#include "executor/paths/installations.h"
#include "executor/paths/toolchains.h"
#include "git/repo/optional.h"
#include "policy/pattern/glob.h"

#define MAX_NAMED 3
#define MAX_INTERPRETERS 4 /* as many as the kernel follows */
#define SHEBANG_MAX_BYTES 256

/* What keeps one program from running. */
struct lack {
    struct strings rights;
    bool is_denied;
};

static void lack_done(struct lack *lack)
{
    strings_done(&lack->rights);
}

static bool is_shown(struct path_judge *judge, const char *path)
{
    return cursor_access(path_judge_look(judge, path)) > ACCESS_NONE;
}

static bool is_denied(const struct cursor *cursor)
{
    return cursor->read_denial || cursor->reserved;
}

static bool bearer_has_toolchains(const struct grant *grant)
{
    const struct layer *bearer = &grant->layers[0];
    for (const struct rule *rule = bearer->rules; rule < bearer->rules + bearer->rule_count; rule++)
        if (rule->effect == EFFECT_ALLOW && optional_equal(rule->set, SET_TOOLCHAINS))
            return true;
    return false;
}

static void add_right(struct path_judge *judge, const char *path, struct lack *lack)
{
    const struct cursor *cursor = path_judge_look(judge, path);
    if (cursor_access(cursor) > ACCESS_NONE)
        return;
    lack->is_denied |= is_denied(cursor);
    bool is_found = path_below_any(&judge->bounds.toolchains->paths, path);
    CLEANUP(string_free)
    char *pattern = is_found && !bearer_has_toolchains(judge->grant) ? xstrdup(SET_TOOLCHAINS)
                                                                     : glob_escape_fully(path);
    strings_adopt(&lack->rights, xconcat("read:", pattern));
}

/* Gives the first program of that name in the entries from *next on, and moves past it. */
static char *find_program(const struct strings *entries, size_t *next, const char *name)
{
    while (*next < entries->count) {
        CLEANUP(string_free) char *path = path_join(entries->items[(*next)++], name);
        if (installations_is_program(path))
            return TAKE(path);
    }
    return NULL;
}

/* The program that a script's first line names, or NULL. */
static char *read_interpreter(const char *script, const struct strings *entries)
{
    char head[SHEBANG_MAX_BYTES + 1] = {0};
    CLEANUP(fd_close) int fd = open(script, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (read(fd, head, SHEBANG_MAX_BYTES) < 0 || !text_starts_with(head, "#!"))
        return NULL;
    const char *first = head + strspn(head, "#! \t");
    CLEANUP(string_free) char *program = xstrndup(first, strcspn(first, " \t\n"));
    if (strcmp(path_name(program), "env") != 0)
        return TAKE(program);
    const char *second = first + strlen(program) + strspn(first + strlen(program), " \t");
    CLEANUP(string_free) char *name = xstrndup(second, strcspn(second, " \t\n"));
    return find_program(entries, &(size_t){0}, name);
}

/* A way that a run could have laid is not followed, so no worker words the advice. */
static void find_lack(struct path_judge *judge, const struct strings *entries, const char *program,
                      unsigned depth, struct lack *lack)
{
    CLEANUP(strings_done) struct strings way = {0};
    if (!installations_is_program(program) || !installations_follow(&judge->bounds, program, &way))
        return;
    const char *real = way.items[way.count - 1];
    CLEANUP(toolchains_done) struct toolchains needed = {0};
    const struct installations search = {&judge->bounds, &needed};
    installations_add_links(&search, &way);
    size_t link_count = needed.paths.count;
    if (!is_shown(judge, real)) {
        lack->is_denied |= is_denied(path_judge_look(judge, real));
        installations_add_program(&search, real);
    }
    /* A virtual environment's python is a link, and needs what lies around the link. */
    CLEANUP(string_free) char *directory = path_parent(program);
    CLEANUP(string_free) char *real_directory = realpath(directory, NULL);
    if (real_directory && link_count > 0 && !is_shown(judge, real_directory))
        installations_add_around(&search, real_directory);
    for (size_t i = 0; i < needed.paths.count; i++)
        if (i >= link_count || !cursor_may_rise(path_judge_look(judge, needed.paths.items[i])))
            add_right(judge, needed.paths.items[i], lack);

    CLEANUP(string_free)
    char *interpreter = depth < MAX_INTERPRETERS && !installations_is_distributed(real)
                            ? read_interpreter(real, entries)
                            : NULL;
    if (interpreter)
        find_lack(judge, entries, interpreter, depth + 1, lack);
}

static bool is_lacking(const struct lack *lack)
{
    return lack->is_denied || lack->rights.count > 0;
}

static char *flags_for(struct lack *lack)
{
    if (lack->is_denied)
        return NULL;
    struct buf flags = {0};
    CLEANUP(strings_done) struct strings given = {0};
    strings_sort_unique(&lack->rights);
    for (size_t i = 0; i < lack->rights.count; i++) {
        if (path_below_any(&given, lack->rights.items[i]))
            continue;
        strings_add(&given, lack->rights.items[i]);
        buf_add_text(&flags, i > 0 ? " --allow " : "--allow ");
        text_shell_quote(&flags, lack->rights.items[i]);
    }
    return buf_take(&flags);
}

static void record(struct hidden_programs *hidden, const char *program, struct lack *lack,
                   const char *instead)
{
    CLEANUP(string_free) char *flags = flags_for(lack);
    struct hidden_group *group = NULL;
    for (size_t i = 0; i < hidden->count && !group; i++)
        if (optional_equal(hidden->groups[i].flags, flags))
            group = &hidden->groups[i];
    if (!group) {
        group = APPEND(hidden->groups, hidden->count);
        group->flags = TAKE(flags);
    }
    if (!strings_contain(&group->programs, program))
        strings_add(&group->programs, program);
    if (!group->instead)
        group->instead = xstrdup_optional(instead);
}

/* The first program of that name, in the entries from `next` on, that a run does see. */
static char *find_replacement(struct path_judge *judge, const struct strings *entries, size_t next,
                              const char *name)
{
    for (char *other; (other = find_program(entries, &next, name)); free(other)) {
        CLEANUP(lack_done) struct lack lack = {0};
        find_lack(judge, entries, other, 0, &lack);
        if (!is_lacking(&lack))
            return other;
    }
    return NULL;
}

/* `names_denied` is false where nobody asked for this program: a deny is there to hide it. */
static void check(struct hidden_programs *hidden, const struct strings *entries,
                  const char *command, bool names_denied)
{
    bool is_name = !strchr(command, '/');
    size_t next = is_name ? 0 : entries->count;
    CLEANUP(string_free)
    char *program = is_name ? find_program(entries, &next, command) : xstrdup(command);
    /* Every run has that one first in its PATH. */
    if (!program || strcmp(command, "writ") == 0)
        return;
    CLEANUP(lack_done) struct lack lack = {0};
    find_lack(hidden->judge, entries, program, 0, &lack);
    if (!is_lacking(&lack) || (lack.is_denied && !names_denied))
        return;
    CLEANUP(string_free) char *instead = find_replacement(hidden->judge, entries, next, command);
    if (instead || !hidden->only_replaced)
        record(hidden, program, &lack, instead);
}

void hidden_programs_check(struct hidden_programs *hidden, const char *command)
{
    CLEANUP(strings_done) struct strings entries = {0};
    toolchains_search_path(&entries);
    check(hidden, &entries, command, true);
}

/* Appends the names in a directory of PATH that could be hidden. */
static void list_suspects(const struct hidden_programs *hidden, const char *entry,
                          struct strings *names)
{
    CLEANUP(strings_done) struct strings way = {0};
    if ((hidden->only_replaced && manifest_is_system(entry)) ||
        !installations_follow(&hidden->judge->bounds, entry, &way))
        return;
    const char *real = way.items[way.count - 1];
    if (hidden->only_replaced && is_shown(hidden->judge, real))
        return;
    CLEANUP(dir_close) DIR *directory = opendir(real);
    for (const struct dirent *each; directory && (each = readdir(directory));)
        if (each->d_type != DT_DIR &&
            (each->d_type != DT_REG || !installations_is_distributed(real)))
            strings_add(names, each->d_name);
}

void hidden_programs_check_all(struct hidden_programs *hidden)
{
    CLEANUP(strings_done) struct strings entries = {0};
    CLEANUP(strings_done) struct strings names = {0};
    toolchains_search_path(&entries);
    for (size_t i = 0; i < entries.count; i++)
        list_suspects(hidden, entries.items[i], &names);
    strings_sort_unique(&names);
    for (size_t i = 0; i < names.count; i++)
        check(hidden, &entries, names.items[i], false);
}

char *hidden_group_describe(const struct hidden_group *group)
{
    struct buf text = {0};
    buf_add_text(&text, "the sandbox hides ");
    strings_summarize(&group->programs, MAX_NAMED, &text);
    if (group->instead)
        buf_printf(&text, "; inside, `%s` is %s", path_name(group->instead), group->instead);
    return buf_take(&text);
}

char *hidden_group_remedy(const struct hidden_group *group)
{
    if (group->flags)
        return xconcat("to show it, give `writ run --as` or `writ token mint`: ", group->flags);
    struct buf text = {0};
    buf_add_text(&text, "a rule holds it back; to see which, run: writ check read ");
    text_shell_quote(&text, group->programs.items[0]);
    return buf_take(&text);
}

void hidden_programs_done(struct hidden_programs *hidden)
{
    for (size_t i = 0; i < hidden->count; i++) {
        strings_done(&hidden->groups[i].programs);
        free(hidden->groups[i].flags);
        free(hidden->groups[i].instead);
    }
    free(TAKE(hidden->groups));
    hidden->count = 0;
}
