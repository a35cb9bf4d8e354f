/* Gemini CLI's settings.json and its policy files, which are taken for the user's own. */
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/import/tools/gemini_rules.h"
#include "policy/import/tools/readers.h"

/* Gemini CLI's priorities, in thousandths. A rule of a policy file adds its own to USER. */
enum priority {
    PRIORITY_UNMATCHED = 0,
    PRIORITY_AUTO_EDIT = 1015,
    PRIORITY_PLAN = 1040,
    PRIORITY_READ_ONLY = 1050,
    PRIORITY_USER = 4000,
    PRIORITY_ALLOWED_SERVER = 4100,
    PRIORITY_TRUSTED_SERVER = 4200,
    PRIORITY_CORE = 4250,
    PRIORITY_ALLOWED = 4300,
    PRIORITY_CONFIRMED = 4350,
    PRIORITY_EXCLUDED = 4400,
    PRIORITY_EXCLUDED_SERVER = 4900,
    PRIORITY_ALWAYS_ALLOW = 4950, /* what "allow for all future sessions" saves */
    PRIORITY_ABSENT = 9999,       /* the tool is not there to be called */
};
#define PRIORITY_OF_THE_REST(priority) ((priority)-10)
#define PRIORITY_MAX 999
#define MATCHES_MAX 4096 /* of one rule: its tools times its prefixes */

enum gemini_mode { MODE_DEFAULT, MODE_AUTO_EDIT, MODE_PLAN };
static const char *const modes_in_settings[] = {"default", "auto_edit", "plan", NULL};
static const char *const modes_in_rules[] = {"default", "autoEdit", "plan"};

struct gemini_reader {
    struct gemini_rules rules;
    struct source *file;
    size_t mode;
    bool forgets_approvals;
};

static void reader_done(struct gemini_reader *reader)
{
    gemini_rules_done(&reader->rules);
}

static struct foreign rule_at(const struct gemini_reader *reader, const char *text,
                              enum effect effect, int64_t priority)
{
    return (struct foreign){reader->rules.draft, text, effect, .priority = priority};
}

static void add_own(struct gemini_reader *reader, enum effect effect, int64_t priority,
                    const char *const tools[])
{
    for (; *tools; tools++)
        gemini_rules_add_plain(&reader->rules, rule_at(reader, NULL, effect, priority), *tools,
                               NULL);
}

static void add_built_in_rules(struct gemini_reader *reader)
{
    add_own(reader, EFFECT_ASK, PRIORITY_UNMATCHED, LIST("*"));
    add_own(reader, EFFECT_ALLOW, PRIORITY_READ_ONLY,
            LIST("read_file", "google_web_search", "read_mcp_resource", "list_mcp_resources"));
    if (reader->mode == MODE_AUTO_EDIT)
        add_own(reader, EFFECT_ALLOW, PRIORITY_AUTO_EDIT,
                LIST("write_file", "replace", "web_fetch"));
    if (reader->mode == MODE_PLAN)
        add_own(reader, EFFECT_DENY, PRIORITY_PLAN, LIST("*"));
    else
        add_own(reader, EFFECT_ALLOW, PRIORITY_READ_ONLY, LIST("invoke_agent"));
}

/* settings.json */

/* An entry of a list of tools, as in "run_shell_command(git status)". */
struct gemini_entry {
    char *tool;
    char *prefix; /* or NULL */
};

static void entry_done(struct gemini_entry *entry)
{
    string_free(&entry->tool);
    string_free(&entry->prefix);
}

static struct gemini_entry entry_of(const char *text, bool knows_classes)
{
    size_t len = text_ends_with(text, ")") ? strcspn(text, "(") : strlen(text);
    struct gemini_entry entry = {xstrndup(text, len), NULL};
    for (enum gemini_channel channel = 0; channel < GEMINI_TOOLS; channel++) {
        if ((knows_classes || channel == GEMINI_COMMANDS) &&
            strcmp(entry.tool, gemini_class_name(channel)) == 0) {
            string_free(&entry.tool);
            entry.tool = xstrdup(gemini_tool_name(channel));
        }
    }
    if (text[len] && strcmp(entry.tool, GEMINI_SHELL) == 0)
        entry.prefix = xstrndup(text + len + 1, strlen(text) - len - 2);
    return entry;
}

static int add_list(struct gemini_reader *reader, const json_t *tools, const char *key,
                    enum effect effect, int64_t priority, struct error *err)
{
    CLEANUP(strings_done) struct strings list = {0};
    if (source_strings(reader->file, tools, key, &list, err) < 0)
        return -1;
    bool narrows = false;
    for (size_t i = 0; i < list.count; i++) {
        CLEANUP(entry_done)
        struct gemini_entry entry = entry_of(list.items[i], effect != EFFECT_ALLOW);
        CLEANUP(string_free) char *text = xasprintf("tools.%s %s", key, list.items[i]);
        bool removes = effect == EFFECT_DENY && !entry.prefix;
        struct foreign rule = rule_at(reader, text, effect, removes ? PRIORITY_ABSENT : priority);
        if (entry.prefix && effect != EFFECT_ALLOW)
            rule.inexact = "Gemini CLI's policy takes this for a tool's name, and never matches it";
        gemini_rules_add_plain(&reader->rules, rule, entry.tool, entry.prefix);
        narrows |= entry.prefix != NULL;
    }
    if (narrows && priority == PRIORITY_ALLOWED) {
        add_own(reader, EFFECT_DENY, PRIORITY_OF_THE_REST(priority), LIST(GEMINI_SHELL));
        draft_report(
            reader->rules.draft, OUTCOME_NOTE, "tools.allowed",
            "once it names a command, Gemini CLI denies all others, and so does this policy");
    }
    return 0;
}

/* A tool that the list leaves out is not there, and what the list does not allow is denied. */
static int add_core(struct gemini_reader *reader, const json_t *tools, struct error *err)
{
    CLEANUP(strings_done) struct strings list = {0};
    CLEANUP(strings_done) struct strings present = {0};
    if (source_strings(reader->file, tools, "core", &list, err) < 0)
        return -1;
    if (!json_object_get(tools, "core") || json_is_null(json_object_get(tools, "core")))
        return 0;
    for (size_t i = 0; i < list.count; i++) {
        CLEANUP(entry_done) struct gemini_entry entry = entry_of(list.items[i], true);
        strings_add(&present, entry.tool);
    }
    for (enum gemini_channel channel = 0; channel < GEMINI_TOOLS; channel++)
        if (!strings_contain(&present, gemini_tool_name(channel)))
            add_own(reader, EFFECT_DENY, PRIORITY_ABSENT, LIST(gemini_tool_name(channel)));
    if (reader->mode == MODE_PLAN)
        return 0;
    add_own(reader, EFFECT_DENY, PRIORITY_OF_THE_REST(PRIORITY_CORE), LIST("*"));
    return add_list(reader, tools, "core", EFFECT_ALLOW, PRIORITY_CORE, err);
}

static char *server_tool(const char *server, const char *tool)
{
    if (strcmp(server, "*") == 0 && strcmp(tool, "*") == 0)
        return xstrdup("mcp_*");
    return xconcat("mcp_", server, "_", tool);
}

static void add_server_tools(struct gemini_reader *reader, struct foreign rule, const char *server,
                             const struct strings *tools)
{
    for (size_t i = 0; i < (tools ? tools->count : 1); i++) {
        CLEANUP(string_free) char *name = server_tool(server, tools ? tools->items[i] : "*");
        gemini_rules_add_plain(&reader->rules, rule, name, NULL);
    }
}

static int add_server(struct gemini_reader *reader, const json_t *servers, const char *name,
                      bool is_allowed, struct error *err)
{
    json_t *server = NULL;
    bool is_trusted = false;
    CLEANUP(strings_done) struct strings included = {0};
    CLEANUP(strings_done) struct strings excluded = {0};
    if (source_object(reader->file, servers, name, &server, err) < 0 ||
        source_bool(reader->file, server, "trust", &is_trusted, err) < 0 ||
        source_strings(reader->file, server, "excludeTools", &excluded, err) < 0)
        return -1;
    CLEANUP(string_free) char *text = xasprintf("MCP server %s", name);
    add_server_tools(reader, rule_at(reader, text, EFFECT_DENY, PRIORITY_ABSENT), name, &excluded);
    if (reader->mode == MODE_PLAN || (!is_trusted && !is_allowed))
        return 0;
    if (source_strings(reader->file, server, "includeTools", &included, err) < 0)
        return -1;
    int64_t priority = is_trusted ? PRIORITY_TRUSTED_SERVER : PRIORITY_ALLOWED_SERVER;
    add_server_tools(reader, rule_at(reader, text, EFFECT_ALLOW, priority), name,
                     json_object_get(server, "includeTools") ? &included : NULL);
    return 0;
}

static int add_servers(struct gemini_reader *reader, struct error *err)
{
    struct source *file = reader->file;
    json_t *lists = NULL;
    json_t *servers = NULL;
    CLEANUP(strings_done) struct strings allowed = {0};
    CLEANUP(strings_done) struct strings excluded = {0};
    if (source_object(file, file->root, "mcp", &lists, err) < 0 ||
        source_object(file, file->root, "mcpServers", &servers, err) < 0 ||
        source_strings(file, lists, "allowed", &allowed, err) < 0 ||
        source_strings(file, lists, "excluded", &excluded, err) < 0)
        return -1;
    for (size_t i = 0; i < excluded.count; i++) {
        CLEANUP(string_free) char *text = xconcat("mcp.excluded ", excluded.items[i]);
        add_server_tools(reader, rule_at(reader, text, EFFECT_DENY, PRIORITY_EXCLUDED_SERVER),
                         excluded.items[i], NULL);
    }
    strings_sort_unique(&allowed);
    for (size_t i = 0; i < allowed.count; i++)
        if (add_server(reader, servers, allowed.items[i], true, err) < 0)
            return -1;
    const char *name = NULL;
    json_t *server = NULL;
    json_object_foreach (servers, name, server) {
        bool has_rules =
            json_object_get(server, "trust") || json_object_get(server, "excludeTools");
        if (has_rules && allowed.count == 0 && add_server(reader, servers, name, false, err) < 0)
            return -1;
    }
    return 0;
}

/* What Gemini CLI keeps from commands once redaction is on. */
static const char *const secret_variables[] = {
    "*AUTH*",
    "*CERT*",
    "*CREDENTIAL*",
    "*CREDS*",
    "*KEY*",
    "*PASSWD*",
    "*PASSWORD*",
    "*PRIVATE*",
    "*SECRET*",
    "*TOKEN*",
    "AWS_DEFAULT_REGION",
    "AZURE_CLIENT_ID",
    "AZURE_TENANT_ID",
    "CLIENT_ID",
    "CONNECTION_STRING",
    "DATABASE_URL",
    "DB_URI",
    "FIREBASE_PROJECT_ID",
    "GOOGLE_CLOUD_ACCOUNT",
    "GOOGLE_CLOUD_PROJECT",
    "SLACK_WEBHOOK_URL",
    "TWILIO_ACCOUNT_SID",
};

static int add_variables(struct gemini_reader *reader, struct error *err)
{
    struct source *file = reader->file;
    json_t *redaction = NULL;
    bool is_enabled = false;
    CLEANUP(strings_done) struct strings names = {0};
    if (source_object(file, json_object_get(file->root, "security"), "environmentVariableRedaction",
                      &redaction, err) < 0 ||
        source_bool(file, redaction, "enabled", &is_enabled, err) < 0 ||
        source_strings(file, redaction, "blocked", &names, err) < 0)
        return -1;
    struct foreign own = rule_at(reader, "environmentVariableRedaction", EFFECT_DENY, 0);
    own.reason = "Gemini CLI takes this for a secret";
    for (size_t i = 0; i < COUNT(secret_variables) && is_enabled; i++)
        foreign_carry(&own, ACTION_ENV, secret_variables[i]);
    if (is_enabled)
        foreign_note(&own,
                     "Writ goes by a variable's name as it is spelled, and never by its value");
    for (size_t i = 0; i < names.count; i++) {
        CLEANUP(string_free) char *text = xconcat("blocked ", names.items[i]);
        struct foreign rule = rule_at(reader, text, EFFECT_DENY, 0);
        foreign_carry(&rule, ACTION_ENV, names.items[i]);
    }
    return 0;
}

static int add_settings(struct gemini_reader *reader, struct error *err)
{
    struct source *file = reader->file;
    json_t *tools = NULL;
    source_skip(file, file->root, "hooks", HOOKS_ARE_PROGRAMS);
    for (const char *const *key = LIST("policyPaths", "adminPolicyPaths"); *key; key++)
        source_skip(file, file->root, *key, "to import those files, name them too");
    for (const char *const *key = LIST("coreTools", "allowedTools", "excludeTools"); *key; key++)
        source_skip(file, file->root, *key, "Gemini CLI now reads this list only under \"tools\"");
    if (source_object(file, file->root, "tools", &tools, err) < 0 ||
        source_check_slip(tools, "exclude", err) < 0 ||
        add_list(reader, tools, "exclude", EFFECT_DENY, PRIORITY_EXCLUDED, err) < 0 ||
        add_list(reader, tools, "allowed", EFFECT_ALLOW, PRIORITY_ALLOWED, err) < 0 ||
        add_list(reader, tools, "confirmationRequired", EFFECT_ASK, PRIORITY_CONFIRMED, err) < 0 ||
        add_core(reader, tools, err) < 0 || add_servers(reader, err) < 0)
        return -1;
    return add_variables(reader, err);
}

/* Policy files */

/* A [[rule]], with what it matches. */
struct gemini_rule_table {
    struct strings tools;
    struct strings prefixes;
    char *server;
    char *command_expression;
    char *expression;
    char *reason;
    size_t effect;
    int64_t priority;
};

static void table_done(struct gemini_rule_table *table)
{
    strings_done(&table->tools);
    strings_done(&table->prefixes);
    string_free(&table->server);
    string_free(&table->command_expression);
    string_free(&table->expression);
    string_free(&table->reason);
}

static int read_table(struct source *file, const json_t *rule, struct gemini_rule_table *out,
                      struct error *err)
{
    for (const char *const *key = LIST("toolName", "commandPrefix", "priority"); *key; key++)
        source_take(file, rule, *key);
    const char *message = json_object_get(rule, "denyMessage") ? "denyMessage" : "deny_message";
    if (json_get_strings(rule, "toolName", REQUIRED, &out->tools, err) < 0 ||
        json_get_strings(rule, "commandPrefix", OPTIONAL, &out->prefixes, err) < 0 ||
        source_text(file, rule, "mcpName", &out->server, err) < 0 ||
        source_text(file, rule, "commandRegex", &out->command_expression, err) < 0 ||
        source_text(file, rule, "argsPattern", &out->expression, err) < 0 ||
        source_text(file, rule, message, &out->reason, err) < 0 ||
        source_choice(file, rule, "decision", REQUIRED, LIST("deny", "ask_user", "allow"),
                      &out->effect, err) < 0 ||
        json_get_integer(rule, "priority", REQUIRED, 0, PRIORITY_MAX, &out->priority, err) < 0)
        return -1;
    if (out->tools.count * out->prefixes.count > MATCHES_MAX) {
        error_format(err, ERR_TOO_LARGE, "it has over %d prefixes; split it", MATCHES_MAX);
        return json_blame(err, rule, "commandPrefix");
    }
    return 0;
}

/* Sets *out to why the rule has no effect in this mode and at a terminal, if it has none. */
static int read_conditions(const struct gemini_reader *reader, const json_t *rule, const char **out,
                           struct error *err)
{
    CLEANUP(strings_done) struct strings modes = {0};
    bool is_interactive = true;
    if (source_strings(reader->file, rule, "modes", &modes, err) < 0 ||
        source_bool(reader->file, rule, "interactive", &is_interactive, err) < 0)
        return -1;
    if (modes.count > 0 && !strings_contain(&modes, modes_in_rules[reader->mode]))
        *out = "it is for other modes than the one that Gemini CLI starts in";
    else if (!is_interactive)
        *out = "it is for sessions without a terminal";
    return 0;
}

static int add_matches(struct gemini_reader *reader, const struct gemini_rule_table *table,
                       struct foreign rule, const char *tool, struct error *err)
{
    struct gemini_match match = {tool, NULL, table->expression};
    CLEANUP(string_free) char *expression = NULL;
    bool is_for_commands = table->prefixes.count > 0 || table->command_expression;
    if (is_for_commands && strcmp(tool, GEMINI_SHELL) != 0 && strcmp(tool, "*") != 0) {
        foreign_drop(&rule, "only the tool " GEMINI_SHELL " has a command, so it never matches");
        return 0;
    }
    for (size_t i = 0; i < table->prefixes.count; i++)
        gemini_rules_add_plain(&reader->rules, rule, GEMINI_SHELL, table->prefixes.items[i]);
    if (table->prefixes.count > 0)
        return 0;
    if (table->command_expression) {
        expression = xconcat("\"command\":\"(?:", table->command_expression, ")");
        match = (struct gemini_match){GEMINI_SHELL, NULL, expression};
    }
    return gemini_rules_add(&reader->rules, rule, match, err);
}

static char *describe(const struct gemini_rule_table *table, size_t number)
{
    CLEANUP(buf_done) struct buf text = {0};
    const char *expression =
        table->command_expression ? table->command_expression : table->expression;
    buf_printf(&text, "rule %zu: %s ", number, effect_name((enum effect)table->effect));
    if (expression && table->prefixes.count == 0)
        buf_printf(&text, "/%.100s/", expression);
    else
        strings_summarize(table->prefixes.count > 0 ? &table->prefixes : &table->tools, 3, &text);
    buf_truncate(&text, text.len < 300 ? text.len : 300);
    return buf_take(&text);
}

static int add_table(struct gemini_reader *reader, const json_t *value, size_t number,
                     struct error *err)
{
    CLEANUP(table_done) struct gemini_rule_table table = {0};
    const char *idle = NULL;
    if (read_table(reader->file, value, &table, err) < 0 ||
        read_conditions(reader, value, &idle, err) < 0)
        return error_wrap(err, "rule %zu, for which Gemini CLI too would refuse the file", number);
    CLEANUP(string_free) char *text = describe(&table, number);
    struct foreign rule =
        rule_at(reader, text, (enum effect)table.effect, PRIORITY_USER + table.priority);
    rule.reason = rule.effect == EFFECT_DENY ? table.reason : NULL;
    if (reader->forgets_approvals && rule.priority == PRIORITY_ALWAYS_ALLOW)
        idle = "security.disableAlwaysAllow switches it off";
    if (source_take(reader->file, value, "subagent"))
        rule.inexact = "Writ cannot tell which sub-agent makes a call";
    bool is_annotated = json_object_get(value, "toolAnnotations");
    if (is_annotated)
        rule.inexact = "Writ does not see a tool's annotations";
    if (idle)
        foreign_drop(&rule, idle);
    for (size_t i = 0; i < table.tools.count && !idle; i++) {
        const char *name = table.tools.items[i];
        const char *server = table.server                     ? table.server
                             : is_annotated && name[0] == '*' ? "*"
                                                              : NULL;
        CLEANUP(string_free) char *tool = server ? server_tool(server, name) : xstrdup(name);
        if (add_matches(reader, &table, rule, tool, err) < 0)
            return json_blame(err, value,
                              table.command_expression ? "commandRegex" : "argsPattern");
    }
    return 0;
}

static int add_policy(struct gemini_reader *reader, struct error *err)
{
    struct source *file = reader->file;
    json_t *tables = NULL;
    source_skip(file, file->root, "safety_checker", HOOKS_ARE_PROGRAMS);
    if (source_list(file, file->root, "rule", &tables, err) < 0)
        return -1;
    if (json_array_size(tables) == 0)
        return error_set(err, ERR_USAGE, "it has no [[rule]], so Gemini CLI takes nothing from it");
    for (size_t i = 0; i < json_array_size(tables); i++)
        if (add_table(reader, json_array_get(tables, i), i + 1, err) < 0)
            return -1;
    return 0;
}

/* What one file says and another's rules depend on. The last file decides. */
static int read_switches(struct gemini_reader *reader, struct source *file, struct error *err)
{
    json_t *general = NULL;
    json_t *security = NULL;
    if (source_object(file, file->root, "general", &general, err) < 0 ||
        source_object(file, file->root, "security", &security, err) < 0 ||
        source_bool(file, security, "disableAlwaysAllow", &reader->forgets_approvals, err) < 0)
        return -1;
    if (strcmp(json_peek_text(general, "defaultApprovalMode"), "yolo") == 0) {
        source_skip(file, general, "defaultApprovalMode",
                    "Gemini CLI takes yolo only from its command line");
        reader->mode = MODE_DEFAULT;
        return 0;
    }
    return source_choice(file, general, "defaultApprovalMode", OPTIONAL, modes_in_settings,
                         &reader->mode, err);
}

int gemini_read(struct draft *draft, struct source *files, size_t count, struct error *err)
{
    CLEANUP(reader_done) struct gemini_reader reader = {.rules = gemini_rules_new(draft)};
    for (struct source *file = files; file < files + count; file++)
        if (file->json.root && read_switches(&reader, file, err) < 0)
            return source_blame(file, err);
    /* Of two rules with one priority, a policy file's wins. */
    for (size_t i = 0; i < 2 * count; i++) {
        reader.file = &files[i % count];
        bool is_policy = reader.file->toml;
        draft_enter(draft, reader.file->given);
        if (is_policy == (i < count) && (is_policy ? add_policy : add_settings)(&reader, err) < 0)
            return source_blame(reader.file, err);
    }
    draft_enter(draft, NULL);
    add_built_in_rules(&reader);
    gemini_rules_settle(&reader.rules);
    return 0;
}
