/* opencode's opencode.json. Each agent has a list of rules, of which the last that matches wins. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/import/commands.h"
#include "policy/import/resources.h"
#include "policy/import/tools/readers.h"
#include "policy/pattern/glob.h"
#include "policy/pattern/name.h"

#define AGENTS_MAX 64
#define OUTSIDE "external_directory"

/* What opencode puts before the user's rules: for every agent, or for the one that is named. */
static const struct built_in {
    const char *agent;
    const char *permission;
    const char *pattern;
    enum effect effect;
} built_ins[] = {
    {NULL, "*", "*", EFFECT_ALLOW},         {NULL, OUTSIDE, "*", EFFECT_ASK},
    {NULL, "read", "*.env", EFFECT_ASK},    {NULL, "read", "*.env.*", EFFECT_ASK},
    {"plan", "edit", "*", EFFECT_DENY},     {"plan", "edit", ".opencode/plans/*.md", EFFECT_ALLOW},
    {"explore", "*", "*", EFFECT_DENY},     {"explore", "read", "*", EFFECT_ALLOW},
    {"explore", "bash", "*", EFFECT_ALLOW}, {"explore", "webfetch", "*", EFFECT_ALLOW},
    {"compaction", "*", "*", EFFECT_DENY},  {"summary", "*", "*", EFFECT_DENY},
    {"title", "*", "*", EFFECT_DENY},
};

enum channel { SHELL, READ, EDIT, FETCH, READ_OUTSIDE, EDIT_OUTSIDE, TOOLS, CHANNELS };

static const struct {
    const char *permission;
    enum action action;
} channels[CHANNELS] = {
    [SHELL] = {"bash", ACTION_EXEC},         [READ] = {"read", ACTION_READ},
    [EDIT] = {"edit", ACTION_WRITE},         [FETCH] = {"webfetch", ACTION_NET},
    [READ_OUTSIDE] = {OUTSIDE, ACTION_READ}, [EDIT_OUTSIDE] = {OUTSIDE, ACTION_WRITE},
    [TOOLS] = {NULL, ACTION_TOOL},
};

/* One agent's rules, as they are read. */
struct opencode_reader {
    struct draft *draft;
    struct source *file;
    struct ranking rankings[CHANNELS];
    int64_t count;
};

static void reader_done(struct opencode_reader *reader)
{
    for (size_t i = 0; i < CHANNELS; i++)
        ranking_done(&reader->rankings[i]);
}

static void add_command(struct foreign rule, const char *pattern)
{
    CLEANUP(string_free) char *line = xstrdup(pattern);
    for (char *mark = line; (mark = strchr(mark, '?'));) {
        rule.inexact = "a pattern for a command has no ?";
        *mark = '*';
    }
    foreign_line(&rule, line);
}

static void add_path(struct foreign rule, enum action action, const char *pattern)
{
    bool is_absolute = pattern[0] && strchr("/~$", pattern[0]);
    if (rule.effect == EFFECT_ALLOW && (is_absolute || text_starts_with(pattern, "./") ||
                                        text_ends_with(pattern, "/") || !pattern[0]))
        rule.inexact = "opencode matches a file's path from the project's root, so it matches none";
    /* Such a path lies beyond what a rule for the whole worktree outranks. */
    rule.ranking = is_absolute ? NULL : rule.ranking;
    foreign_flat_path(&rule, action, pattern);
}

/* opencode tries the pattern on a directory's absolute path with "/" and a star after it. */
static void add_directory(struct foreign rule, enum action action, const char *pattern)
{
    if (rule.effect == EFFECT_ALLOW &&
        (!strchr("/~$*", pattern[0]) || !text_ends_with(pattern, "*")))
        rule.inexact = "opencode matches only an absolute path that ends in a wildcard";
    CLEANUP(string_free) char *rooted = xconcat(pattern[0] == '*' ? "/" : "", pattern);
    foreign_flat_path(&rule, action, rooted);
    if (pattern[0] == '*' && pattern[strspn(pattern, "*")] == '/')
        foreign_flat_path(&rule, action, pattern + strspn(pattern, "*"));
}

/* A rule on files that starts with a star also matches those in a directory that is opened. */
static void hold_outside(struct opencode_reader *reader, struct foreign rule, enum channel outside,
                         const char *pattern)
{
    CLEANUP(string_free) char *rooted = xconcat("/", pattern);
    rule.text = NULL;
    rule.inexact = "it holds only where a directory is opened";
    rule.ranking = &reader->rankings[outside];
    rule.priority = INT64_MAX;
    foreign_flat_path(&rule, channels[outside].action, rooted);
}

static void add_to_channel(struct opencode_reader *reader, struct foreign rule,
                           enum channel channel, const char *permission, const char *pattern)
{
    bool is_whole = pattern[0] && !pattern[strspn(pattern, "*")];
    rule.ranking = &reader->rankings[channel];
    if (channel == SHELL) {
        add_command(rule, pattern);
    } else if (channel == READ || channel == EDIT) {
        add_path(rule, channels[channel].action, pattern);
        if (!is_whole && pattern[0] == '*' && rule.effect != EFFECT_ALLOW)
            hold_outside(reader, rule, channel == READ ? READ_OUTSIDE : EDIT_OUTSIDE, pattern);
    } else if (channel == FETCH) {
        foreign_host(&rule, is_whole ? "*" : pattern);
    } else if (channel == TOOLS) {
        rule.inexact = is_whole ? rule.inexact : "a right names a whole tool";
        foreign_carry(&rule, ACTION_TOOL, permission);
    } else {
        rule.text = channel == READ_OUTSIDE ? rule.text : NULL;
        add_directory(rule, channels[channel].action, pattern);
    }
}

/* With a star for each {env:NAME} and {file:PATH}. */
static char *without_variables(const char *pattern)
{
    struct buf out = {0};
    for (const char *at = pattern; *at; at++) {
        bool is_variable = text_starts_with(at, "{env:") || text_starts_with(at, "{file:");
        buf_add(&out, is_variable ? "*" : at, 1);
        if (is_variable && !*(at = strchrnul(at, '}')))
            break;
    }
    return buf_take(&out);
}

/* `text` is NULL for a rule of opencode's own. */
static void add_rule(struct opencode_reader *reader, const char *text, const char *permission,
                     const char *given, enum effect effect)
{
    struct foreign rule = {reader->draft, text, effect, .priority = reader->count++};
    if (strcmp(permission, "doom_loop") == 0) {
        foreign_drop(&rule, "a policy has no such setting");
        return;
    }
    CLEANUP(string_free) char *pattern = without_variables(given);
    if (strcmp(pattern, given) != 0)
        rule.inexact = "opencode fills in {env:...} and {file:...}; write the value itself";
    CLEANUP(string_free) char *name = xstrdup(permission);
    for (char *mark = name; (mark = strpbrk(mark, "?\\"));) {
        rule.inexact = "a pattern for a tool has no ?";
        *mark = '*';
    }
    bool is_known = false;
    for (enum channel channel = 0; channel < TOOLS; channel++) {
        if (!glob_text_matches(span_of(name), span_of(channels[channel].permission)))
            continue;
        is_known = true;
        add_to_channel(reader, rule, channel, name, pattern);
    }
    if (!is_known || strchr(name, '*'))
        add_to_channel(reader, rule, TOOLS, name, pattern);
}

static int read_effect(struct source *file, const json_t *object, const char *key, enum effect *out,
                       struct error *err)
{
    size_t index = 0;
    if (source_choice(file, object, key, REQUIRED, LIST("deny", "ask", "allow"), &index, err) < 0)
        return -1;
    *out = (enum effect)index;
    return 0;
}

/* A member that is an effect, or an object from patterns to effects. */
static int read_permission(struct opencode_reader *reader, const char *place, const json_t *holder,
                           const char *key, const char *permission, struct error *err)
{
    enum effect effect = EFFECT_DENY;
    json_t *patterns = source_take(reader->file, holder, key);
    if (!json_is_object(patterns)) {
        if (read_effect(reader->file, holder, key, &effect, err) < 0)
            return -1;
        CLEANUP(string_free) char *text = xconcat(place, effect_name(effect), " ", permission);
        add_rule(reader, text, permission, "*", effect);
    }
    const char *pattern = NULL;
    json_t *unused = NULL;
    json_object_foreach (patterns, pattern, unused) {
        if (read_effect(reader->file, patterns, pattern, &effect, err) < 0)
            return -1;
        CLEANUP(string_free)
        char *text = xconcat(place, effect_name(effect), " ", permission, " \"", pattern, "\"");
        add_rule(reader, text, permission, pattern, effect);
    }
    return 0;
}

/* The older "tools" become permissions, which those of "permission" replace where they stand. */
static int merge_switches(struct source *file, const json_t *block, const json_t *permissions,
                          json_t *out, struct error *err)
{
    json_t *tools = NULL;
    if (source_object(file, block, "tools", &tools, err) < 0)
        return -1;
    const char *key = NULL;
    json_t *unused = NULL;
    json_object_foreach (tools, key, unused) {
        bool is_on = false;
        if (source_bool(file, tools, key, &is_on, err) < 0)
            return -1;
        bool edits = strcmp(key, "write") == 0 || strcmp(key, "patch") == 0;
        json_put(out, edits ? "edit" : key, json_boolean(is_on));
    }
    if (json_is_string(permissions))
        json_put(out, "*", json_null());
    json_object_foreach ((json_t *)permissions, key, unused)
        json_put(out, key, json_null());
    return 0;
}

/* Version 2 has a list of {"action","resource","effect"}. */
static int read_list(struct opencode_reader *reader, const char *place, const json_t *block,
                     struct error *err)
{
    json_t *list = NULL;
    if (source_list(reader->file, block, "permissions", &list, err) < 0)
        return error_wrap(err, "an object of rules goes under \"permission\"");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        CLEANUP(string_free) char *action = NULL;
        CLEANUP(string_free) char *resource = NULL;
        enum effect effect = EFFECT_DENY;
        source_take(reader->file, item, "action");
        source_take(reader->file, item, "resource");
        if (json_get_text(item, "action", REQUIRED, &action, err) < 0 ||
            json_get_text(item, "resource", REQUIRED, &resource, err) < 0 ||
            read_effect(reader->file, item, "effect", &effect, err) < 0)
            return -1;
        CLEANUP(string_free)
        char *text = xconcat(place, effect_name(effect), " ", action, " \"", resource, "\"");
        add_rule(reader, text, strcmp(action, "shell") == 0 ? "bash" : action, resource, effect);
    }
    return 0;
}

/* The file's root, or an agent's block. `place` starts what the report calls its rules. */
static int read_block(struct opencode_reader *reader, const char *place, const json_t *block,
                      struct error *err)
{
    const json_t *permissions = source_take(reader->file, block, "permission");
    CLEANUP(json_free) json_t *merged = json_object();
    if (permissions && !json_is_object(permissions) && !json_is_string(permissions)) {
        error_format(err, ERR_USAGE, "\"permission\" must be an object, or allow, ask or deny");
        return json_blame(err, block, "permission");
    }
    if (merge_switches(reader->file, block, permissions, merged, err) < 0)
        return -1;
    bool is_short = json_is_string(permissions);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (merged, key, value) {
        CLEANUP(string_free) char *text = xconcat(place, "tools ", key);
        if (json_is_boolean(value))
            add_rule(reader, text, key, "*", json_is_true(value) ? EFFECT_ALLOW : EFFECT_DENY);
        else if (read_permission(reader, place, is_short ? block : permissions,
                                 is_short ? "permission" : key, key, err) < 0)
            return -1;
    }
    return read_list(reader, place, block, err);
}

/* A file outside the project needs its directory allowed, and must pass `inside` too. */
static void settle_files(struct opencode_reader *reader, enum channel inside, enum channel outside)
{
    struct draft *draft = reader->draft;
    enum action action = channels[inside].action;
    enum effect rest = ranking_settle(&reader->rankings[inside], draft);
    draft_otherwise(draft, rest, action, NULL);
    if (rest == EFFECT_ALLOW && ranking_settle(&reader->rankings[outside], draft) == EFFECT_ALLOW)
        draft_add(draft, EFFECT_ALLOW, action, "/**", OUTSIDE);
}

/* `blocks` is a list of those that have the agent's name, or NULL. */
static int add_agent(struct draft *draft, struct source *file, const char *name,
                     const json_t *blocks, struct error *err)
{
    CLEANUP(reader_done) struct opencode_reader reader = {draft, file, .count = 0};
    for (enum channel channel = 0; channel < CHANNELS; channel++)
        reader.rankings[channel] =
            (struct ranking){channels[channel].action,
                             .outside = channel == READ_OUTSIDE || channel == EDIT_OUTSIDE};
    for (const struct built_in *own = built_ins; own < built_ins + COUNT(built_ins); own++)
        if (!own->agent || strcmp(own->agent, name) == 0)
            add_rule(&reader, NULL, own->permission, own->pattern, own->effect);
    if (read_block(&reader, "", file->root, err) < 0)
        return -1;
    for (enum channel channel = 0; channel < CHANNELS && draft->actor; channel++)
        reader.rankings[channel].inherited = reader.rankings[channel].count;
    CLEANUP(string_free) char *place = xasprintf("agent %.200s: ", name);
    for (size_t i = 0; i < json_array_size(blocks); i++)
        if (read_block(&reader, place, json_array_get(blocks, i), err) < 0)
            return -1;

    reader.rankings[EDIT].reads = &reader.rankings[READ];
    settle_files(&reader, READ, READ_OUTSIDE);
    settle_files(&reader, EDIT, EDIT_OUTSIDE);
    static const enum channel others[] = {SHELL, FETCH, TOOLS};
    for (size_t i = 0; i < COUNT(others); i++)
        draft_otherwise(draft, ranking_settle(&reader.rankings[others[i]], draft),
                        channels[others[i]].action, NULL);
    return 0;
}

/* Gives, for each agent that has rules of its own, a list of its blocks. */
static int find_agents(struct source *file, json_t *out, struct error *err)
{
    for (const char *const *key = LIST("agent", "agents", "mode"); *key; key++) {
        json_t *agents = NULL;
        if (source_object(file, file->root, *key, &agents, err) < 0)
            return -1;
        const char *name = NULL;
        json_t *block = NULL;
        json_object_foreach (agents, name, block) {
            if (!json_object_get(block, "permission") && !json_object_get(block, "tools") &&
                !json_object_get(block, "permissions"))
                continue;
            source_take(file, agents, name);
            if (!json_object_get(out, name))
                json_put(out, name, json_array());
            json_array_append(json_object_get(out, name), block);
        }
    }
    if (json_object_size(out) > AGENTS_MAX)
        return error_set(err, ERR_TOO_LARGE, "over %d agents have rules of their own", AGENTS_MAX);
    return 0;
}

static char *actor_for(const char *agent)
{
    char *actor = xasprintf("opencode-%.100s", agent);
    for (char *at = actor; *(at += strspn(at, NAME_ALNUM "_.-"));)
        *at = '_';
    return actor;
}

static int add_file(struct draft *draft, struct source *file, struct error *err)
{
    CLEANUP(json_free) json_t *agents = json_object();
    CLEANUP(string_free) char *chosen = NULL;
    if ((!json_object_get(file->root, "permissions") &&
         source_check_slip(file->root, "permission", err) < 0) ||
        source_text(file, file->root, "default_agent", &chosen, err) < 0 ||
        find_agents(file, agents, err) < 0)
        return -1;
    const char *first = chosen ? chosen : "build";
    const char *name = NULL;
    json_t *blocks = NULL;
    json_object_foreach (agents, name, blocks) {
        if (strcmp(name, first) == 0)
            continue;
        char *actor = actor_for(name);
        bool is_taken = strings_contain(&draft->except, actor);
        strings_adopt(&draft->except, actor);
        if (is_taken)
            return error_set(err, ERR_USAGE, "two agents would be the actor %s; rename one", actor);
        draft->actor = actor;
        if (add_agent(draft, file, name, blocks, err) < 0)
            return -1;
        CLEANUP(string_free) char *subject = xasprintf("agent %.200s", name);
        CLEANUP(string_free) char *message = xasprintf("its rules bind the actor %s", actor);
        draft_report(draft, OUTCOME_NOTE, subject, message);
    }
    draft->actor = NULL;
    return add_agent(draft, file, first, json_object_get(agents, first), err);
}

int opencode_read(struct draft *draft, struct source *files, size_t count, struct error *err)
{
    (void)count;
    return add_file(draft, files, err) < 0 ? source_blame(files, err) : 0;
}
