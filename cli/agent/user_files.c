#include "cli/agent/user_files.h"

#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

#include "agents/scrub.h"
#include "agents/settings.h"
#include "base/alloc.h"
#include "base/file.h"
#include "base/formats/document.h"
#include "base/formats/toml.h"
#include "base/home.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/kit/output.h"
#include "executor/paths/installations.h"
#include "executor/workspace/agent_home.h"
#include "git/repo/beneath.h"
#include "policy/pattern/glob.h"
#include "policy/rules/preset.h"

#define FILE_MAX_BYTES (1 << 20)
#define SETTINGS_MAX_BYTES (16 << 20)
#define ALL_MAX_BYTES (32 << 20)
#define MAX_ENTRIES 5000
#define MAX_DEPTH 8
#define MAX_NAMED 8

struct bringer {
    const struct user_files *given;
    int home;
    char *instructions; /* the one file that is written apart */
    struct strings copies;
    struct strings left_out;
    size_t entries;
    size_t bytes;
};

static void bringer_done(struct bringer *bringer)
{
    fd_close(&bringer->home);
    string_free(&bringer->instructions);
    strings_done(&bringer->copies);
    strings_done(&bringer->left_out);
}

static int locate_top(const struct agent *agent, const char **name, char **out, struct error *err)
{
    if (!text_starts_with(*name, "~/"))
        return agent_find_home(agent, out, err);
    *name += strlen("~/");
    return home_of_user(out, err);
}

int user_files_locate(const struct agent *agent, const char *name, char **out, struct error *err)
{
    CLEANUP(string_free) char *top = NULL;
    if (locate_top(agent, &name, &top, err) < 0)
        return -1;
    *out = path_join(top, name);
    return 0;
}

/* The real path, or NULL if it is missing or denied, or if a run could have laid the way there. */
static char *reach(const struct bringer *bringer, const char *path)
{
    struct path_judge *judge = bringer->given->judge;
    CLEANUP(strings_done) struct strings way = {0};
    if (!installations_follow(&judge->bounds, path, &way))
        return NULL;
    for (size_t i = 0; i < way.count; i++) {
        const struct cursor *cursor = path_judge_look(judge, way.items[i]);
        if (cursor->read_denial || cursor->reserved ||
            preset_is_secret_name(path_name(way.items[i])))
            return NULL;
    }
    const char *real = way.items[way.count - 1];
    return installations_is_too_broad(&judge->bounds, real) ? NULL : xstrdup(real);
}

static int write_copy(struct bringer *bringer, const char *target, struct span text, mode_t mode,
                      struct error *err)
{
    struct error none;
    CLEANUP(buf_done) struct buf before = {0};
    strings_add(&bringer->copies, target);
    bringer->bytes += text.len;
    bool is_same = beneath_read(bringer->home, target, text.len, &before, &none) == 0 &&
                   before.len == text.len && memcmp(buf_text(&before), text.data, text.len) == 0;
    if (!is_same && beneath_write(bringer->home, target, text, err) < 0)
        return -1;
    CLEANUP(fd_close) int copy = mode & S_IXUSR ? beneath_open(bringer->home, target, &none) : -1;
    return copy >= 0 && fchmod(copy, 0755) < 0 ? error_errno(err, "cannot copy ~/%s", target) : 0;
}

/* Appends the text as it may go inside. False if the file must stay behind. */
static bool read_clean(const char *real, const char *name, struct buf *out)
{
    struct error unread;
    CLEANUP(buf_wipe) struct buf text = {0};
    if (text_ends_with(name, ".md")) {
        if (document_read_text(real, FILE_MAX_BYTES, &text, &unread) < 0)
            return false;
        scrub_prose(buf_text(&text), out);
        return true;
    }
    if (file_read(real, FILE_MAX_BYTES, &text, &unread) < 0 ||
        strlen(buf_text(&text)) != text.len || scrub_finds_credential(buf_text(&text)))
        return false;
    buf_add_text(out, buf_text(&text));
    return true;
}

static int bring_tree(struct bringer *bringer, const char *source, const char *target, int depth,
                      struct error *err)
{
    const char *name = path_name(target);
    if (name[0] == '.' || strcmp(name, "__pycache__") == 0 ||
        strcmp(target, bringer->instructions) == 0)
        return 0;
    bool has_room = ++bringer->entries <= MAX_ENTRIES && bringer->bytes < ALL_MAX_BYTES &&
                    depth < MAX_DEPTH && strcmp(name, "node_modules") != 0;
    CLEANUP(string_free) char *real = has_room ? reach(bringer, source) : NULL;
    struct stat status = {0};
    struct error unread;
    CLEANUP(buf_done) struct buf text = {0};
    CLEANUP(strings_done) struct strings names = {0};
    if (real && stat(real, &status) == 0 && S_ISREG(status.st_mode) &&
        read_clean(real, name, &text))
        return write_copy(bringer, target, (struct span){buf_text(&text), text.len}, status.st_mode,
                          err);
    if (!S_ISDIR(status.st_mode) || directory_list(real, &names, &unread) < 0)
        strings_adopt(&bringer->left_out, xconcat("~/", target));

    strings_sort_unique(&names);
    for (size_t i = 0; i < names.count; i++) {
        CLEANUP(string_free) char *from = path_join(real, names.items[i]);
        CLEANUP(string_free) char *to = path_join(target, names.items[i]);
        if (bring_tree(bringer, from, to, depth + 1, err) < 0)
            return -1;
    }
    return 0;
}

static int bring_matches(struct bringer *bringer, const char *pattern, struct error *err)
{
    const struct agent *agent = bringer->given->agent;
    CLEANUP(string_free) char *inside = agent_home_path(agent, pattern);
    CLEANUP(string_free) char *directory = path_parent(inside);
    CLEANUP(string_free) char *top = NULL;
    if (locate_top(agent, &pattern, &top, err) < 0)
        return -1;
    CLEANUP(string_free) char *escaped = glob_escape_fully(top);
    CLEANUP(string_free) char *whole = path_join(escaped, pattern);
    CLEANUP(globfree) glob_t found = {0};
    glob(whole, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        CLEANUP(string_free) char *target = path_join(directory, path_name(found.gl_pathv[i]));
        if (bring_tree(bringer, found.gl_pathv[i], target, 0, err) < 0)
            return -1;
    }
    return 0;
}

/* The first of the names that the user has a file of, else the last. *path is the user's file. */
static int choose_file(const struct agent *agent, const char *const names[], const char **name,
                       char **path, struct error *err)
{
    do {
        *name = *names++;
        string_free(path);
        if (user_files_locate(agent, *name, path, err) < 0)
            return -1;
    } while (*names && access(*path, F_OK) < 0);
    return 0;
}

static int bring_instructions(struct bringer *bringer, struct error *err)
{
    const struct agent *agent = bringer->given->agent;
    const char *name = NULL;
    CLEANUP(string_free) char *path = NULL;
    if (choose_file(agent, agent->launch->instructions, &name, &path, err) < 0)
        return -1;
    bringer->instructions = agent_home_path(agent, name);
    CLEANUP(string_free) char *real = reach(bringer, path);
    CLEANUP(buf_done) struct buf text = {0};
    if ((!real || !read_clean(real, name, &text)) && access(path, F_OK) == 0)
        strings_adopt(&bringer->left_out, xconcat("~/", bringer->instructions));
    buf_printf(&text, "%s%s", text.len > 0 ? "\n\n" : "", bringer->given->briefing);
    return write_copy(bringer, bringer->instructions, buf_span(&text), 0, err);
}

/* One that is missing, denied or blank is an empty object. */
static int read_settings(struct bringer *bringer, const char *path, json_t **out, struct error *err)
{
    CLEANUP(string_free) char *real = reach(bringer, path);
    CLEANUP(buf_wipe) struct buf text = {0};
    CLEANUP(document_done) struct document document = {0};
    if (!real && access(path, F_OK) == 0)
        strings_add(&bringer->left_out, path);
    if (real && document_read_text(real, SETTINGS_MAX_BYTES, &text, err) < 0)
        return -1;
    if (span_trim(buf_span(&text)).len == 0) {
        *out = json_object();
        return 0;
    }
    if (settings_are_toml(path))
        return toml_parse(buf_text(&text), out, err) < 0 ? error_wrap(err, "%s", path) : 0;
    if (document_parse(path, buf_span(&text), &document, err) < 0)
        return -1;
    *out = json_incref(document.root);
    return 0;
}

static int bring_settings(struct bringer *bringer, struct error *err)
{
    const struct agent *agent = bringer->given->agent;
    const char *name = NULL;
    CLEANUP(string_free) char *path = NULL;
    CLEANUP(json_free) json_t *settings = NULL;
    if (choose_file(agent, agent->launch->settings, &name, &path, err) < 0 ||
        read_settings(bringer, path, &settings, err) < 0)
        return -1;
    for (const char *const *key = agent->launch->withheld; *key; key++) {
        if (settings_get(settings, *key))
            strings_add(&bringer->left_out, *key);
        settings_remove(settings, *key);
    }
    scrub_settings(settings, &bringer->left_out);
    return agent_home_write_settings(bringer->home, agent, bringer->given->link, settings, err);
}

static int bring_state(struct bringer *bringer, struct error *err)
{
    const struct agent *agent = bringer->given->agent;
    if (!agent->launch->state)
        return 0;
    const char *moved = setting_of(agent->home.variable);
    CLEANUP(string_free)
    char *path =
        path_join(moved ? moved : bringer->given->judge->bounds.home, agent->launch->state);
    CLEANUP(json_free) json_t *state = NULL;
    struct error unread;
    if (read_settings(bringer, path, &state, &unread) < 0)
        strings_add(&bringer->left_out, path);
    CLEANUP(json_free) json_t *members = json_object();
    for (const char *const *key = agent->launch->state_brought; *key; key++)
        json_object_set(members, *key, json_object_get(state, *key));
    scrub_settings(members, &bringer->left_out);
    return agent_home_introduce(bringer->home, agent, bringer->given->link, members, err);
}

static int write_fixtures(struct bringer *bringer, struct error *err)
{
    const struct agent *agent = bringer->given->agent;
    for (const char *const *pair = agent->launch->fixtures; pair && *pair; pair += 2) {
        CLEANUP(string_free) char *path = agent_home_path(agent, pair[0]);
        if (write_copy(bringer, path, span_of(pair[1]), 0, err) < 0)
            return -1;
    }
    return 0;
}

/* Compares with the record of the last start, which no run can reach, and replaces that. */
static int settle(struct bringer *bringer, struct error *err)
{
    const struct user_files *given = bringer->given;
    CLEANUP(string_free)
    char *path = xconcat(given->layout->state, "/brought-", given->agent->name);
    struct error first;
    CLEANUP(json_free) json_t *before = NULL;
    CLEANUP(strings_done) struct strings earlier = {0};
    if (document_read_json(path, SETTINGS_MAX_BYTES, &before, &first) == 0 &&
        json_get_strings(before, "copies", REQUIRED, &earlier, err) < 0)
        return error_wrap(err, "%s", path);
    strings_sort_unique(&bringer->copies);
    strings_sort_unique(&bringer->left_out);
    for (size_t i = 0; i < earlier.count; i++)
        if (!strings_sorted_contain(&bringer->copies, earlier.items[i]))
            beneath_remove(bringer->home, earlier.items[i]);

    json_t *left_out = json_from_strings(&bringer->left_out);
    CLEANUP(json_free)
    json_t *now = json_pack("{s:o, s:o}", "copies", json_from_strings(&bringer->copies), "left_out",
                            left_out);
    CLEANUP(buf_done) struct buf text = {0};
    strings_summarize(&bringer->left_out, MAX_NAMED, &text);
    if (bringer->left_out.count > 0 && !json_equal(left_out, json_object_get(before, "left_out")))
        output_line(stderr, "writ: left outside, as a possible credential or of no use inside: %s",
                    buf_text(&text));
    buf_truncate(&text, 0);
    json_write(&text, now);
    return json_equal(now, before) ? 0 : file_replace(path, buf_span(&text), FILE_CACHED, err);
}

int user_files_bring(const struct user_files *user_files, struct error *err)
{
    CLEANUP(bringer_done)
    struct bringer bringer = {
        user_files, .home = open(user_files->layout->home, O_PATH | O_DIRECTORY | O_CLOEXEC)};
    if (bringer.home < 0)
        return error_errno(err, "cannot open the private home");
    if (bring_settings(&bringer, err) < 0 || bring_state(&bringer, err) < 0 ||
        bring_instructions(&bringer, err) < 0)
        return -1;
    for (const char *const *pattern = user_files->agent->launch->brought; *pattern; pattern++)
        if (bring_matches(&bringer, *pattern, err) < 0)
            return -1;
    return write_fixtures(&bringer, err) < 0 ? -1 : settle(&bringer, err);
}

static bool shows(struct path_judge *judge, const char *relative)
{
    CLEANUP(string_free) char *path = path_join(judge->bounds.home, relative);
    return path_judge_decide(judge, ACTION_READ, path).effect != EFFECT_DENY;
}

bool user_files_are_covered(const struct user_files *user_files)
{
    const struct agent *agent = user_files->agent;
    const struct agent_launch *launch = agent->launch;
    CLEANUP(string_free) char *settings = agent_home_path(agent, launch->settings[0]);
    bool is_covered = shows(user_files->judge, settings) ||
                      shows(user_files->judge, launch->conversations) ||
                      (launch->state && shows(user_files->judge, launch->state));
    for (const char *const *name = launch->instructions; *name && !is_covered; name++) {
        CLEANUP(string_free) char *path = agent_home_path(agent, *name);
        is_covered = shows(user_files->judge, path);
    }
    return is_covered;
}
