/* From the text of writ.json to a struct project. Each fault is given its place in the text. */
#include <strings.h>

#include "base/alloc.h"
#include "base/formats/document.h"
#include "base/text.h"
#include "policy/pattern/glob.h"
#include "policy/pattern/match.h"
#include "policy/pattern/name.h"
#include "policy/pattern/pattern.h"
#include "policy/rules/rights.h"
#include "project/project.h"

/* Writ gives a run these itself, and relies on them. */
static const char *const own_variables[] = {
    (RESERVED_VARIABLES "*"), "HOME", "PATH", "PWD", "TMPDIR", "TMPPREFIX", "GIT_CONFIG_SYSTEM",
};

static bool passes_through_git(const char *path)
{
    struct span rest = span_of(path);
    for (struct span segment; span_next(&rest, '/', &segment);)
        if (span_equals_any_case(segment, ".git"))
            return true;
    return false;
}

bool project_paths_match(const struct strings *patterns, const char *path)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (glob_path_matches(span_of(patterns->items[i]), span_of(path)))
            return !passes_through_git(path);
    return false;
}

int project_add_path(const char *text, struct strings *out, struct error *err)
{
    CLEANUP(string_free) char *pattern = NULL;
    CLEANUP(string_free) char *enclosed = xconcat("/", text, "/");
    if (strstr(enclosed, "/../"))
        return error_set(err, ERR_USAGE,
                         "a path cannot hold \"..\", or it could leave the checkout");
    if (pattern_normalize_syntax(SYNTAX_PATH, text, &pattern, err) < 0)
        return -1;
    if (match_space(pattern) != PATH_RELATIVE)
        return error_set(err, ERR_USAGE, "a path is relative to the repository's root");
    if (!pattern[strspn(pattern, "*/")])
        return error_set(err, ERR_USAGE, "that is too much of the checkout; name files or folders");
    if (passes_through_git(pattern))
        return error_set(err, ERR_USAGE, "a path cannot name .git");
    if (strchr(pattern, '{') && strchr(pattern, ','))
        return error_set(err, ERR_USAGE, "braces are no wildcard; list each path by itself");
    if (!strings_contain(out, pattern))
        strings_adopt(out, TAKE(pattern));
    if (out->count > PROJECT_MAX_PATHS)
        return error_set(err, ERR_TOO_LARGE, "a list has at most %d paths; use wildcards",
                         PROJECT_MAX_PATHS);
    return 0;
}

static int get_paths(const json_t *object, const char *key, struct strings *out, struct error *err)
{
    CLEANUP(strings_done) struct strings written = {0};
    if (json_get_strings(object, key, OPTIONAL, &written, err) < 0)
        return -1;
    for (size_t i = 0; i < written.count; i++) {
        if (project_add_path(written.items[i], out, err) < 0) {
            error_format_context(err, "\"%.200s\"", written.items[i]);
            return json_blame_string(err, object, key, i);
        }
    }
    return 0;
}

/* `all` gathers the rights that would go into one token, so that too many show here. */
static int get_rights(const json_t *object, enum effect effect, struct rights *all,
                      struct strings *out, struct error *err)
{
    const char *key = effect_name(effect);
    if (json_get_strings(object, key, OPTIONAL, out, err) < 0)
        return -1;
    for (size_t i = 0; i < out->count; i++)
        if (rights_check_count(i + 1, err) < 0 ||
            rights_add_all(all, effect, &(struct strings){&out->items[i], 1}, err) < 0)
            return json_blame_string(err, object, key, i);
    return 0;
}

static int get_line(const json_t *object, const char *key, enum presence presence, char **out,
                    struct error *err)
{
    if (json_get_text(object, key, presence, out, err) < 0)
        return -1;
    if (!*out || span_trim(span_of(*out)).len > 0)
        return 0;
    error_format(err, ERR_USAGE, "\"%s\" is empty; write a shell line", key);
    return json_blame(err, object, key);
}

static int get_setup(const json_t *root, struct project_setup *out, struct error *err)
{
    static const char *const known[] = {"command", "allow", "inputs", NULL};
    json_t *setup = NULL;
    CLEANUP(rights_done) struct rights all = {0};
    if (json_get_member(root, "setup", OPTIONAL, JSON_OBJECT, &setup, err) < 0)
        return -1;
    if (!setup)
        return 0;
    if (json_expect_keys(setup, known, err) < 0 ||
        get_line(setup, "command", REQUIRED, &out->command, err) < 0 ||
        get_rights(setup, EFFECT_ALLOW, &all, &out->allow, err) < 0)
        return -1;
    return get_paths(setup, "inputs", &out->inputs, err);
}

static int check_variable(const char *name, struct error *err)
{
    if (!name[0] || name[strspn(name, NAME_ALNUM "_")] || strchr("0123456789", name[0]))
        return error_set(err, ERR_USAGE,
                         "\"%.100s\" is not a variable's name; use letters, digits and _", name);
    for (size_t i = 0; i < COUNT(own_variables); i++)
        if (glob_text_matches(span_of(own_variables[i]), span_of(name)))
            return error_set(err, ERR_USAGE, "Writ sets %.100s itself, so \"env\" cannot", name);
    return 0;
}

static int get_variables(const json_t *root, struct strings *out, struct error *err)
{
    json_t *env = NULL;
    if (json_get_member(root, "env", OPTIONAL, JSON_OBJECT, &env, err) < 0)
        return -1;
    const char *name = NULL;
    json_t *unused = NULL;
    json_object_foreach (env, name, unused) {
        CLEANUP(string_free) char *value = NULL;
        if (check_variable(name, err) < 0 || json_get_text(env, name, REQUIRED, &value, err) < 0)
            return json_blame(err, env, name);
        strings_adopt(out, xconcat(name, "=", value));
    }
    return 0;
}

int project_parse(const char *name, struct span text, struct project *out, struct error *err)
{
    static const char *const known[] = {"setup", "check", "share", "env",
                                        "allow", "ask",   "deny",  NULL};
    CLEANUP(document_done) struct document document = {0};
    CLEANUP(rights_done) struct rights all = {0};
    if (document_parse(name, text, &document, err) < 0)
        return -1;
    const json_t *root = document.root;
    if (json_expect_keys(root, known, err) < 0 || get_setup(root, &out->setup, err) < 0 ||
        get_line(root, "check", OPTIONAL, &out->check, err) < 0 ||
        get_paths(root, "share", &out->share, err) < 0 || get_variables(root, &out->env, err) < 0 ||
        get_rights(root, EFFECT_ALLOW, &all, &out->allow, err) < 0 ||
        get_rights(root, EFFECT_ASK, &all, &out->ask, err) < 0 ||
        get_rights(root, EFFECT_DENY, &all, &out->deny, err) < 0)
        return document_blame(&document, err);
    return 0;
}
