#include "cli/hook/own_rules.h"

#include "base/alloc.h"
#include "base/formats/document.h"
#include "base/home.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/hook/processes.h"
#include "policy/document/policy.h"
#include "policy/import/import.h"
#include "policy/pattern/glob.h"
#include "policy/pattern/match.h"

/* A rule with any of these speaks of the line's text, and not of a command in it. */
#define SHELL_SYNTAX "|&;<>()$`'\"\\\n"

struct shell_call {
    struct hook_caller *caller;
    const char *text;
    const char *directory;
    struct ruling *ruling;
    char *home;
    struct request line; /* made on first need */
    struct strings read; /* the files that its commands plainly print */
};

static void call_done(struct shell_call *call)
{
    string_free(&call->home);
    request_done(&call->line);
    strings_done(&call->read);
}

static void add_read_files(struct shell_call *call, const char *plain)
{
    static const char *const readers[] = {"cat",  "head", "tail", "less", "more", "nl",
                                          "grep", "rg",   "sed",  "awk",  "cut",  "sort"};
    struct span rest = span_of(plain);
    struct span word = {0};
    CLEANUP(string_free) char *program = span_next(&rest, ' ', &word) ? span_dup(word) : NULL;
    bool reads = false;
    for (size_t i = 0; program && i < COUNT(readers); i++)
        reads |= strcmp(path_name(program), readers[i]) == 0;
    while (reads && span_next(&rest, ' ', &word)) {
        CLEANUP(string_free) char *name = span_dup(word);
        for (char *space = name; (space = strchr(space, COMMAND_INNER_SPACE));)
            *space = ' ';
        bool from_home = text_starts_with(name, "~/");
        CLEANUP(string_free)
        char *path =
            checkout_resolve(from_home ? call->home : call->directory, name + (from_home ? 2 : 0));
        struct stat status;
        if (stat(path, &status) == 0)
            strings_adopt(&call->read, TAKE(path));
    }
}

static int read_line(struct shell_call *call, struct error *err)
{
    if (call->home)
        return 0;
    if (home_of_user(&call->home, err) < 0)
        return -1;
    struct site site = {
        {call->caller->worktree->root, call->home}, call->directory, .sandboxed = true};
    if (request_from_line(call->text, &site, &call->line, err) < 0)
        return -1;
    for (size_t i = 0; i < call->line.part_count; i++)
        if (call->line.parts[i].command.plain)
            add_read_files(call, call->line.parts[i].command.plain);
    return 0;
}

static const char *obstacle_to_asking(const struct hook_protocol *hook)
{
    if (hook->cannot_ask)
        return "asks first, and no hook can have it ask; make that an ask of Writ's";
    if (hook->asks_blindly && !processes_agent_is_interactive())
        return "asks first, and nobody is there to answer; make that an ask of Writ's";
    return NULL;
}

static int enforce(struct shell_call *call, bool asks, const char *rule, const char *source,
                   struct error *err)
{
    const struct agent *agent = call->caller->agent;
    const char *refusal = asks ? obstacle_to_asking(agent->hook) : "denies it";
    if (refusal)
        return error_set(err, ERR_DENIED,
                         "refused: exec \"%.200s\"\n  %s's own rule on %s in %s %s", call->text,
                         agent->title, rule, source, refusal);
    string_free(&call->ruling->reason);
    call->ruling->effect = EFFECT_ASK;
    call->ruling->reason =
        xasprintf("%s's own rule on %s in %s asks first", agent->title, rule, source);
    return 0;
}

/*
 * Claude Code applies a rule that starts with * to the rewritten line itself. Only its rules on
 * files reach into commands.
 */
static bool names_call(const struct shell_call *call, const char *action, const char *pattern)
{
    bool is_in_settings = !call->caller->agent->hook->rules;
    for (size_t i = 0; i < call->line.part_count; i++) {
        const struct request *part = &call->line.parts[i];
        if (strcmp(action, action_name(part->action, NULL)) != 0)
            continue;
        if (part->action == ACTION_EXEC
                ? (!is_in_settings || strcmp(pattern, "*") != 0) &&
                      command_may_launch(&part->command, pattern)
                : is_in_settings && !part->unplaced && match_request(pattern, part))
            return true;
    }
    for (size_t i = 0; is_in_settings && strcmp(action, "read") == 0 && i < call->read.count; i++) {
        struct error too_long;
        CLEANUP(request_done) struct request file = {0};
        struct anchors anchors = {call->caller->worktree->root, call->home};
        if (request_make(ACTION_READ, call->read.items[i], &anchors, &file, &too_long) == 0 &&
            match_request(pattern, &file))
            return true;
    }
    return false;
}

/* An import also has the default policy's denies, which the sandbox sees to. */
static bool is_a_default(const json_t *rule)
{
    CLEANUP(policy_free) struct policy *policy = policy_default();
    CLEANUP(json_free) json_t *document = policy_to_json(policy);
    const json_t *defaults = json_object_get(document, "rules");
    for (size_t i = 0; i < json_array_size(defaults); i++)
        if (json_equal(json_array_get(defaults, i), rule))
            return true;
    return false;
}

static int apply_import(struct shell_call *call, const char *text, const char *source,
                        struct error *err)
{
    CLEANUP(import_done) struct import import = {0};
    struct import_request request = {call->caller->agent->name, &(struct import_file){source, text},
                                     1, NULL};
    if (import_settings(&request, &import, err) < 0)
        return error_wrap(err, "cannot apply the agent's own rules");
    const json_t *rules = json_object_get(import.policy, "rules");
    if (read_line(call, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(rules); i++) {
        const json_t *rule = json_array_get(rules, i);
        const char *effect = json_peek_text(rule, "effect");
        CLEANUP(strings_done) struct strings patterns = {0};
        if (strcmp(effect, "allow") != 0 &&
            json_get_strings(rule, "resource", REQUIRED, &patterns, err) < 0)
            return -1;
        for (size_t j = 0; j < patterns.count; j++) {
            if (patterns.items[j][0] == '@' ||
                !names_call(call, json_peek_text(rule, "action"), patterns.items[j]) ||
                is_a_default(rule))
                continue;
            CLEANUP(string_free) char *quoted = xasprintf("\"%s\"", patterns.items[j]);
            if (enforce(call, strcmp(effect, "ask") == 0, quoted, source, err) < 0)
                return -1;
        }
    }
    return 0;
}

static bool matches_text(const char *rule, const char *text)
{
    struct span pattern = {rule + strlen("Bash("), strlen(rule) - strlen("Bash()")};
    CLEANUP(string_free)
    char *glob = text_ends_with(rule, ":*)")
                     ? xasprintf("%.*s*", (int)pattern.len - 2, pattern.data)
                     : span_dup(pattern);
    return glob_text_matches(span_of(glob), span_trim(span_of(text)));
}

/* Moves the rules of one effect that bear on the call to `chosen`, or applies them at once. */
static int choose_rules(struct shell_call *call, const struct settings_file *file,
                        const char *effect, json_t *chosen, struct error *err)
{
    const json_t *rules = json_object_get(json_object_get(file->root, "permissions"), effect);
    for (size_t i = 0; i < json_array_size(rules); i++) {
        const char *rule = json_string_value(json_array_get(rules, i));
        bool is_bash = rule && text_starts_with(rule, "Bash(");
        if (!rule || !text_ends_with(rule, ")") ||
            !(is_bash || text_starts_with(rule, "Read(") || text_starts_with(rule, "Edit(")))
            continue;
        if (read_line(call, err) < 0)
            return -1;
        if (is_bash && strpbrk(rule + strlen("Bash("), SHELL_SYNTAX)[1]) {
            if (matches_text(rule, call->text) &&
                enforce(call, strcmp(effect, "ask") == 0, rule, file->path, err) < 0)
                return -1;
        } else if (is_bash || call->read.count > 0 || strpbrk(call->text, "<>")) {
            json_array_append(chosen, json_array_get(rules, i));
        }
    }
    return 0;
}

static int apply_settings(struct shell_call *call, const struct settings_file *file,
                          struct error *err)
{
    CLEANUP(json_free) json_t *denies = json_array();
    CLEANUP(json_free) json_t *asks = json_array();
    if (choose_rules(call, file, "deny", denies, err) < 0 ||
        choose_rules(call, file, "ask", asks, err) < 0)
        return -1;
    if (json_array_size(denies) + json_array_size(asks) == 0)
        return 0;
    CLEANUP(json_free)
    json_t *chosen = json_pack("{s{sO sO ss}}", "permissions", "deny", denies, "ask", asks,
                               "defaultMode", "bypassPermissions");
    CLEANUP(buf_done) struct buf text = {0};
    json_write(&text, chosen);
    return apply_import(call, buf_text(&text), file->path, err);
}

/* Most files only allow, and may be long. */
static bool restricts(const struct hook_protocol *hook, struct span text)
{
    for (struct span line; span_next(&text, '\n', &line);)
        for (const char *const *word = hook->strict_words; *word; word++)
            if (memmem(line.data, line.len, *word, strlen(*word)) &&
                !span_starts_with(span_trim(line), "#"))
                return true;
    return false;
}

static int apply_file(struct shell_call *call, const char *path, struct error *err)
{
    CLEANUP(buf_done) struct buf text = {0};
    if (document_read_text(path, IMPORT_MAX_BYTES, &text, err) < 0)
        return -1;
    return restricts(call->caller->agent->hook, buf_span(&text))
               ? apply_import(call, buf_text(&text), path, err)
               : 0;
}

int own_rules_apply(struct hook_caller *caller, const char *line, const char *directory,
                    struct ruling *ruling, struct error *err)
{
    CLEANUP(call_done) struct shell_call call = {caller, line, directory, .ruling = ruling};
    const struct hook_protocol *hook = caller->agent->hook;
    const struct settings_stack *settings = hook->rules ? NULL : caller_settings(caller);
    for (size_t i = 0; settings && i < settings->count; i++)
        if (apply_settings(&call, &settings->files[i], err) < 0)
            return -1;

    CLEANUP(strings_done) struct strings paths = {0};
    struct settings_place place = {caller_project(caller), caller->repo};
    for (const struct scoped_files *files = hook->rules; files && files->glob; files++)
        settings_find(caller->agent, files, &place, &paths);
    for (size_t i = 0; i < paths.count; i++)
        if (apply_file(&call, paths.items[i], err) < 0)
            return -1;
    return 0;
}
