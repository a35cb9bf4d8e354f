#include "agents/hook/settings_stack.h"

#include <glob.h>
#include <stdlib.h>

#include "agents/settings.h"
#include "base/alloc.h"
#include "base/file.h"
#include "base/formats/document.h"
#include "base/home.h"
#include "base/path.h"
#include "policy/pattern/glob.h"

void settings_glob(const char *directory, const char *pattern, struct strings *out)
{
    CLEANUP(string_free) char *escaped = glob_escape_fully(directory);
    CLEANUP(string_free) char *whole = path_join(escaped, pattern);
    CLEANUP(globfree) glob_t found = {0};
    if (glob(whole, 0, NULL, &found) == 0)
        strings_add_each(out, (const char *const *)found.gl_pathv);
}

void settings_find(const struct agent *agent, const struct scoped_files *files,
                   const struct settings_place *place, struct strings *out)
{
    struct error ignored;
    CLEANUP(string_free) char *home = NULL;
    const char *moved = files->variable ? setting_of(files->variable) : NULL;
    if (moved) {
        CLEANUP(string_free) char *parent = path_parent(moved);
        CLEANUP(string_free) char *name = glob_escape_fully(path_name(moved));
        settings_glob(parent, name, out);
    } else if (files->scope == SCOPE_SYSTEM) {
        settings_glob("/", files->glob + 1, out);
    } else if (files->scope != SCOPE_USER) {
        settings_glob(files->scope == SCOPE_PROJECT ? place->project : place->main_checkout,
                      files->glob, out);
    } else if (agent_find_home(agent, &home, &ignored) == 0) {
        settings_glob(home, files->glob, out);
    }
}

static int parse(const struct agent *agent, const char *path, json_t **out, struct error *err)
{
    CLEANUP(buf_wipe) struct buf text = {0};
    if (!agent->hook->has_strict_json)
        return document_read_json(path, SETTINGS_MAX_BYTES, out, err);
    if (document_read_text(path, SETTINGS_MAX_BYTES, &text, err) < 0)
        return -1;
    /* As in JavaScript, the last of two members of one name counts. */
    json_error_t fault = {0};
    *out =
        span_trim(buf_span(&text)).len ? json_loadb(text.data, text.len, 0, &fault) : json_object();
    return *out ? 0 : error_set(err, ERR_USAGE, "%s: line %d: %s", path, fault.line, fault.text);
}

void settings_stack_add(const struct agent *agent, const char *path, enum settings_scope scope,
                        struct settings_stack *settings)
{
    /* One file may be in two scopes, and the later is the wider. */
    for (size_t i = 0; i < settings->count; i++) {
        if (strcmp(settings->files[i].path, path) == 0) {
            settings->files[i].scope = settings->files[i].scope == SCOPE_USER ? SCOPE_USER : scope;
            return;
        }
    }
    struct error err;
    struct settings_file *file = APPEND(settings->files, settings->count);
    *file = (struct settings_file){xstrdup(path), .scope = scope};
    if (parse(agent, path, &file->root, &err) < 0)
        file->fault = xstrdup(err.message);
}

void settings_stack_read(const struct agent *agent, const struct settings_place *place,
                         struct settings_stack *out)
{
    for (const struct scoped_files *files = agent->hook->settings; files->glob; files++) {
        CLEANUP(strings_done) struct strings paths = {0};
        settings_find(agent, files, place, &paths);
        for (size_t i = 0; i < paths.count; i++)
            settings_stack_add(agent, paths.items[i], files->scope, out);
    }
}

int settings_find_users(const struct agent *agent, char **out, struct error *err)
{
    const struct scoped_files *files = agent->hook->settings;
    while (files->scope != SCOPE_USER)
        files++;
    if (files->variable && setting_of(files->variable))
        return file_absolute_path(setting_of(files->variable), out, err);
    CLEANUP(string_free) char *home = NULL;
    if (agent_find_home(agent, &home, err) < 0)
        return -1;
    *out = path_join(home, files->glob);
    return 0;
}

const json_t *settings_value(const struct settings_file *file, const char *key)
{
    const json_t *whole = json_object_get(file->root, key);
    return whole ? whole : settings_get(file->root, key);
}

const struct settings_file *settings_deciding(const struct settings_stack *settings,
                                              const char *key)
{
    for (size_t i = settings->count; i-- > 0;)
        if (settings_value(&settings->files[i], key))
            return &settings->files[i];
    return NULL;
}

void settings_stack_done(struct settings_stack *settings)
{
    for (size_t i = 0; i < settings->count; i++) {
        free(settings->files[i].path);
        free(settings->files[i].fault);
        json_free(&settings->files[i].root);
    }
    free(settings->files);
    *settings = (struct settings_stack){0};
}
