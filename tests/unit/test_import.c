/* Other tools' settings, judged by what the imported policy decides and what its report says. */
#include "policy/import/import.h"
#include "policy/tools/expectations.h"
#include "tests/unit/support.h"

#define PERMISSIONS(members) "{'permissions':{" members "}}"
#define BYPASS(members) PERMISSIONS("'defaultMode':'bypassPermissions'," members)
#define OPENCODE(members) "{'permission':{" members "}}"
#define TOOL(name, decision, priority) \
    "[[rule]]\ntoolName = '" name "'\ndecision = '" decision "'\npriority = " #priority "\n"
#define PREFIX(words, decision, priority) \
    TOOL("run_shell_command", decision, priority) "commandPrefix = '" words "'\n"
#define EXPRESSION(text, decision) \
    TOOL("run_shell_command", decision, 1) "commandRegex = '" text "'\n"

struct example {
    const char *source;
    const char *decisions; /* "EFFECT ACTION:RESOURCE", with commas */
    const char *report;    /* words that one entry of the report has, or NULL */
};

static bool is_judged_otherwise(const char *agent, const char *tool)
{
    return strcmp(agent, "claude") == 0 && strcmp(tool, "TodoWrite") == 0;
}

/* A form feed parts the files. One that starts with a brace is JSON, with ' for ". */
static int convert(const char *tool, const char *source, struct import *out, struct error *err)
{
    CLEANUP(strings_done) struct strings texts = {0};
    struct import_file files[4];
    struct span rest = span_of(source);
    for (struct span part; span_next(&rest, '\f', &part);) {
        char *text = span_dup(part);
        for (char *at = text; text[0] == '{' && (at = strchr(at, '\''));)
            *at = '"';
        files[texts.count] = (struct import_file){"file", text};
        strings_adopt(&texts, text);
    }
    return import_settings(&(struct import_request){tool, files, texts.count, is_judged_otherwise},
                           out, err);
}

static json_t *as_tests(const char *decisions)
{
    CLEANUP(strings_done) struct strings list = list_of(decisions);
    json_t *tests = json_array();
    for (size_t i = 0; i < list.count; i++) {
        char *resource = list.items[i];
        const char *effect = strsep(&resource, " ");
        const char *action = strsep(&resource, ":");
        json_array_append_new(tests, json_pack("{ss ss ss}", "expect", effect, "action", action,
                                               "resource", resource));
    }
    return json_pack("{ss so}", "home", "/home/me", "tests", tests);
}

static void expect_import(const char *tool, struct example example)
{
    struct error err;
    CLEANUP(import_done) struct import import = {0};
    CLEANUP(policy_free) struct policy *policy = NULL;
    CLEANUP(json_free) json_t *tests = as_tests(example.decisions);
    CLEANUP(json_free) json_t *result = NULL;
    SUCCEEDS(convert(tool, example.source, &import, &err));
    SUCCEEDS(policy_from_json(import.policy, &policy, &err));
    SUCCEEDS(expectations_run(tests, policy, &result, &err));
    const json_t *failure = json_array_get(json_object_get(result, "failures"), 0);
    CHECK(!failure, "%s\n%s: %s", example.source, json_peek_text(failure, "resource"),
          json_peek_text(failure, "reason"));

    CLEANUP(buf_done) struct buf report = {0};
    json_write(&report, import.report);
    CHECK(!example.report || strstr(buf_text(&report), example.report), "%s\n%s", example.source,
          buf_text(&report));
}

static void expect_refusal(const char *tool, const char *source, const char *words)
{
    struct error err;
    CLEANUP(import_done) struct import import = {0};
    FAILS(convert(tool, source, &import, &err), ERR_USAGE, words);
}

TEST(claudes_paths_never_widen)
{
    static const struct example examples[] = {
        {PERMISSIONS("'allow':['Read']"), "allow read:/opt/a,deny read:~/.ssh/id", NULL},
        {PERMISSIONS("'allow':['Edit']"), "allow write:src/a,deny write:/opt/a", NULL},
        {PERMISSIONS("'allow':['Read(~/notes/**)']"), "allow read:~/notes/a,deny read:~/a", NULL},
        {PERMISSIONS("'deny':['Read(!src/**)']"), "allow read:src/a", "no rule can make an exc"},
        {PERMISSIONS("'allow':['Edit(/src/**)','Edit(!/src/gen/**)']"),
         "allow write:src/a,deny write:src/gen/a", "denied instead"},
        {PERMISSIONS("'defaultMode':'plan','allow':['Edit(/src/**)']"), "deny write:src/a",
         "plan mode edits nothing"},
        {BYPASS("'deny':['Write(/gen/**)']"), "deny write:gen/a,allow write:a", "here it holds"},
        {BYPASS("'deny':['Write(/lib/**)']"), "allow write:lib/a,deny write:/lib/a", "ignores it"},
        {BYPASS("'deny':['Grep(/gen/**)']"), "deny read:gen/a,allow read:a", "here it holds"},
        {BYPASS("'deny':['Read(/key[0-9].txt)']"), "deny read:key1.txt,allow read:key.txt",
         "no character classes"},
        {BYPASS("'deny':['Read(/key[[:digit:]].txt)']"), "deny read:key1.txt,allow read:key1",
         "no character classes"},
        {BYPASS("'deny':['Read(/a?c)']"), "deny read:a\u00e9c,allow read:ac", "a byte here"},
        {PERMISSIONS("'allow':['Read(//opt/[ab])']"), "deny read:/opt/a", "dropped"},
        {BYPASS("'allow':['Read'],'deny':['Read(../keys)']"),
         "deny read:/srv/keys/a,allow read:/srv/a", "absolute path"},
        {BYPASS("'deny':['Read(/a/**.txt)']"), "deny read:a/b/c.txt,allow read:c.txt",
         "a whole segment"},
        {BYPASS("'deny':['Read(/key**)']"), "deny read:keys/a/b,allow read:a", "a whole segment"},
        {PERMISSIONS("'additionalDirectories':['~/lib','/opt/a*']"),
         "allow read:~/lib/a,ask write:a,deny write:~/lib/a,allow read:/opt/a*/b,deny read:/opt/ab",
         NULL},
        {PERMISSIONS("'defaultMode':'acceptEdits','additionalDirectories':['/opt/a','../b']"),
         "allow write:/opt/a/b,deny write:/opt/b", "dropped"},
    };
    for (size_t i = 0; i < COUNT(examples); i++)
        expect_import("claude", examples[i]);
}

TEST(claudes_hosts_tools_and_commands_never_widen)
{
    static const struct example examples[] = {
        {PERMISSIONS("'allow':['WebFetch']"), "allow net:example.com", NULL},
        {BYPASS("'deny':['WebFetch(example.com)']"), "deny net:example.com,allow net:example.org",
         "domain:HOST"},
        {BYPASS("'deny':['WebFetch(domain:https://a.example.com/x)']"),
         "deny net:a.example.com,allow net:example.com", "broadened"},
        {BYPASS("'deny':['WebFetch(domain:api.*.example.com)']"),
         "deny net:api.eu.example.com,allow net:example.org", "broadened"},
        {BYPASS("'deny':['WebFetch(domain:not a host)']"), "allow net:example.org",
         "names nothing"},
        {PERMISSIONS("'allow':['WebFetch(domain:api.*.example.com)']"),
         "ask net:api.eu.example.com", "dropped"},
        {BYPASS("'deny':['Web*']"), "deny tool:WebSearch,deny net:example.com,allow exec:ls", NULL},
        {PERMISSIONS("'allow':['mcp__*']"), "ask tool:mcp__a__b", "only after mcp__SERVER__"},
        {BYPASS("'deny':['Agent(Explore)']"),
         "deny delegate:claude-Explore,allow delegate:claude-Plan", NULL},
        {BYPASS("'deny':['Skill(pdf)']"), "deny tool:Skill,allow tool:WebSearch", "a whole tool"},
        {BYPASS("'deny':['TodoWrite']"), "allow tool:WebSearch", "no rule on its name"},
        {PERMISSIONS("'allow':['Bash(make','Bash()']"), "ask exec:make", "brackets are empty"},
        {BYPASS("'deny':['Bash(:*)']"), "allow exec:ls", "no command before"},
        {BYPASS("'deny':['Bash(* | sh)']"), "deny exec:cat a | sh,allow exec:sh a.sh", "broadened"},
        {BYPASS("'deny':['Bash(make all 2>&1)']"), "deny exec:make all 2>&1,allow exec:make b",
         "broadened"},
        {BYPASS("'disableBypassPermissionsMode':'disable'"), "ask exec:make,ask write:a", NULL},
        {"{'permissions':{},'hooks':{}}", "ask exec:make", "they are programs"},
        {"{'permissions':{'defaultMode':'bypassPermissions'},'sandbox':{'enabled':true}}",
         "ask net:example.com,allow exec:make", "sandbox.enabled"},
        {PERMISSIONS("'allow':['Bash(make *)']") "\f" BYPASS("'deny':['Bash(make clean)']"),
         "allow exec:cc,deny exec:make clean", NULL},
    };
    for (size_t i = 0; i < COUNT(examples); i++)
        expect_import("claude", examples[i]);
}

TEST(read_only_commands_come_along_and_yield_to_rules)
{
    static const char everyday[] = "allow exec:ls -la,allow exec:cat a,allow exec:git status,"
                                   "ask exec:find . -delete,ask exec:git diff --output=a,"
                                   "ask exec:sed -n -i p a,ask exec:cc,deny exec:head a";
    expect_import("claude",
                  (struct example){PERMISSIONS("'allow':['Bash(make)'],'deny':['Bash(head *)']"),
                                   everyday, NULL});
    expect_import("codex",
                  (struct example){"prefix_rule(['make']); prefix_rule(['head'], 'forbidden')",
                                   everyday, NULL});
    expect_import("gemini", (struct example){PREFIX("head", "deny", 1), everyday, NULL});
}

TEST(shell_syntax_holds_back_its_own_lines_alone)
{
    static const struct example examples[] = {
        {BYPASS("'deny':['Bash(> /dev/*)']"),
         "deny exec:echo a > /dev/sda,allow exec:make > /dev/null,allow exec:make > log",
         "deny write:/dev/**"},
        {BYPASS("'deny':['Bash(* >> ~/.bashrc)']"),
         "deny exec:echo a >> ~/.bashrc,allow exec:echo a", "broadened"},
        {BYPASS("'deny':['Bash(* > *)','Bash(*;*)','Bash(*$(*)','Bash(* && *)']"),
         "allow exec:make", "shell syntax alone"},
        {BYPASS("'deny':['Bash(cd * && make)']"), "deny exec:cd a && make,allow exec:cd a && cc",
         "deny exec:make"},
        {BYPASS("'deny':['Bash(for *; do make; done)']"),
         "deny exec:for a in b; do make; done,allow exec:cc", "broadened"},
        {BYPASS("'deny':['Bash(git commit -m \\'a b\\'*)']"),
         "deny exec:git commit -m 'a b',allow exec:git commit -m a", "broadened"},
        {BYPASS("'deny':['Bash(rm -rf $HOME)']"), "deny exec:rm -rf $HOME,allow exec:rm -rf a",
         "broadened"},
        {BYPASS("'deny':['Bash(@safe)']"), "allow exec:ls", NULL},
        {PERMISSIONS("'allow':['Bash(make && rm *)','Bash(cc $FILE)']"),
         "ask exec:rm a,ask exec:make,ask exec:cc a", "dropped"},
    };
    for (size_t i = 0; i < COUNT(examples); i++)
        expect_import("claude", examples[i]);
}

TEST(an_allow_works_or_is_reported)
{
    static const struct example examples[] = {
        {PERMISSIONS("'allow':['Bash(sed -n *)','Bash(source tools/env.sh)','Bash(. a.sh)']"),
         "allow exec:sed -n /a/p b,allow exec:source tools/env.sh && ls,allow exec:. a.sh,ask "
         "exec:source b.sh",
         NULL},
        {PERMISSIONS("'allow':['Bash(alias *)']"), "ask exec:alias a=b", "could match no command"},
        {PERMISSIONS("'allow':['Bash(for *)']"), "ask exec:cc", "dropped"},
    };
    for (size_t i = 0; i < COUNT(examples); i++)
        expect_import("claude", examples[i]);
}

TEST(credentials_are_denied_and_each_other_key_is_reported)
{
    static const char claudes[] =
        "{'sandbox':{'credentials':{'envVars':[{'name':'A','mode':'deny'},{'name':'B','mode':'mask'"
        "}],"
        "'files':[{'path':'~/token','mode':'deny','later':1}]}},'permissions':{'allow':['Read']}}";
    static const char denied[] =
        "deny env:A,deny env:B,allow env:C,deny read:~/token,allow read:~/a";
    expect_import("claude",
                  (struct example){claudes, denied, "sandbox.credentials.envVars[2].mode"});
    expect_import("claude",
                  (struct example){claudes, denied, "sandbox.credentials.files[1].later"});
    expect_import("claude",
                  (struct example){PERMISSIONS("'later':{}"), "ask exec:cc", "permissions.later"});
    expect_import("srt", (struct example){"{'network':{'later':1},'credentials':{'envVars':['A']}}",
                                          "deny env:A", "network.later"});
    expect_import("gemini",
                  (struct example){"{'security':{'later':1,'environmentVariableRedaction':{'"
                                   "enabled':true,'blocked':['A']}}}",
                                   "deny env:A,deny env:SHOP_TOKEN,allow env:B", "security.later"});
    expect_import("gemini", (struct example){PREFIX("cc", "allow", 1) "later = 1", "allow exec:cc",
                                             "rule[1].later"});
    expect_import("opencode", (struct example){"{'agent':{'build':{'tools':{},'later':1}}}",
                                               "allow exec:cc", "agent.build.later"});
}

TEST(geminis_highest_rule_wins_or_the_stricter_one)
{
    static const struct example examples[] = {
        {PREFIX("git", "allow", 1) PREFIX("git push", "deny", 2),
         "allow exec:git add a,deny exec:git push,ask exec:gitk", NULL},
        {PREFIX("git", "allow", 2) PREFIX("git push", "deny", 1), "allow exec:git push",
         "never decides"},
        {PREFIX("npm", "ask_user", 1) PREFIX("npm test", "allow", 2),
         "allow exec:npm test,ask exec:npm ci", NULL},
        {PREFIX("npm", "deny", 1) PREFIX("npm test", "allow", 2),
         "deny exec:npm test,deny exec:npm ci", "the stricter of the two wins"},
        {TOOL("run_shell_command", "deny", 1) PREFIX("cc", "allow", 2),
         "allow exec:cc,deny exec:ls", NULL},
        {TOOL("run_shell_command", "allow", 1), "allow exec:cc,ask exec:rm -rf a", NULL},
        {PREFIX("cc", "allow", 1) "modes = ['yolo']", "ask exec:cc", "other modes"},
        {PREFIX("cc", "allow", 1) "interactive = false", "ask exec:cc", "without a terminal"},
        {PREFIX("cc", "allow", 1) "subagent = 'a'", "ask exec:cc", "which sub-agent"},
        {TOOL("*", "allow", 1) "toolAnnotations = {readOnlyHint = true}", "ask tool:mcp_a_b",
         "annotations"},
        {TOOL("*", "deny", 1) "mcpName = 'db'", "deny tool:mcp_db_a,ask tool:mcp_other_a", NULL},
        {TOOL("read_file", "ask_user", 1) TOOL("write_file", "allow", 1)
             TOOL("replace", "allow", 1),
         "ask read:a,ask write:a", "writing allows reading"},
        {TOOL("read_file", "deny", 1) "argsPattern = '\\.secret'",
         "deny read:a/b.secret.txt,allow read:a/b", NULL},
        {"{'general':{'defaultApprovalMode':'auto_edit'}}\f" PREFIX("cc", "allow",
                                                                    1) "modes = ['autoEdit']",
         "allow write:a,allow exec:cc", NULL},
        {"{'general':{'defaultApprovalMode':'yolo'}}", "ask exec:cc", "only from its command line"},
        {"{'general':{'defaultApprovalMode':'plan'}}", "deny write:a,deny exec:ls,allow read:a",
         NULL},
        {"{'tools':{'allowed':['run_shell_command(cc)']}}", "allow exec:cc a,deny exec:ls",
         "denies all others"},
        {"{'tools':{'exclude':['ShellTool']}}\f" PREFIX("cc", "allow", 999), "deny exec:cc",
         "outranks"},
        {"{'tools':{'core':['read_file']}}", "allow read:a,deny exec:ls,deny write:a", NULL},
        {"{'mcpServers':{'db':{'trust':true,'excludeTools':['drop']}}}",
         "allow tool:mcp_db_query,deny tool:mcp_db_drop", NULL},
    };
    for (size_t i = 0; i < COUNT(examples); i++)
        expect_import("gemini", examples[i]);
}

TEST(an_expression_shrinks_in_an_allow_and_grows_in_a_deny)
{
    static const struct example examples[] = {
        {EXPRESSION("npm (test|run lint)\\b", "allow"),
         "allow exec:npm test a,allow exec:npm run lint,ask exec:npm tests", NULL},
        {EXPRESSION("cc [a-z]+", "allow"), "ask exec:cc 1", "no classes"},
        {EXPRESSION("cc [a-z]+", "deny"), "deny exec:cc a,ask exec:make", "broadened"},
        {EXPRESSION("cc (?!-o)", "allow"), "ask exec:cc -o a", "(?...)"},
        {TOOL("*", "deny", 0) EXPRESSION("cc [a-z]", "ask_user"), "deny exec:cc 1",
         "would reach what is denied"},
        {TOOL("*", "deny", 0) EXPRESSION("cc [a-z]", "ask_user") PREFIX("cc", "allow", 1),
         "ask exec:cc a,deny exec:make", NULL},
        {EXPRESSION("^cc", "allow"), "ask exec:cc", "never match"},
        {EXPRESSION("git\\s+push.*--force", "deny"),
         "deny exec:git push a --force,ask exec:git push", NULL},
    };
    for (size_t i = 0; i < COUNT(examples); i++)
        expect_import("gemini", examples[i]);
    expect_refusal("gemini", EXPRESSION("(a", "deny"), "a ( has no )");
    expect_refusal("gemini", EXPRESSION("*a", "deny"), "nothing to repeat");
    expect_refusal("gemini", "[rules]", "no [[rule]]");
}

TEST(opencodes_last_rule_wins_or_the_stricter_one)
{
    static const struct example examples[] = {
        {"{}",
         "allow exec:cc,allow write:a,allow net:example.com,ask read:a.env.b2,deny read:/opt/a",
         NULL},
        {"{'permission':'ask'}", "ask exec:ls,ask read:a,ask write:a", NULL},
        {OPENCODE("'bash':{'*':'ask','git *':'allow','git push *':'deny'}"),
         "allow exec:git,deny exec:git push,ask exec:ls", NULL},
        {OPENCODE("'bash':{'rm *':'deny','*':'allow'}"), "allow exec:rm a", "never decides"},
        {OPENCODE("'bash':{'git *':'deny','git log *':'allow'}"), "deny exec:git log,allow exec:cc",
         "the stricter of the two wins"},
        {OPENCODE("'edit':{'*':'deny','docs/*.md':'allow'}"),
         "allow write:docs/a/b.md,deny write:docs/a.c,allow read:a", NULL},
        {OPENCODE("'read':{'*':'deny','docs/*':'allow'},'edit':{'docs/a':'allow','src/*':'allow'}"),
         "allow write:docs/a,deny read:src/a,deny read:a", "writing allows reading"},
        {OPENCODE("'external_directory':{'/opt/*':'allow'},'read':{'*.log':'deny'}"),
         "allow write:/opt/a/b,deny read:/opt/a/b.log,deny read:/srv/a", NULL},
        {OPENCODE("'bash':{'{env:TOOL} drop *':'deny'}"), "deny exec:db drop a,allow exec:db",
         "broadened"},
        {OPENCODE("'bash':{'*':'ask','cc {env:FILE}':'allow','cc ?':'allow'}"), "ask exec:cc ab",
         "dropped"},
        {"{'tools':{'write':false,'db_*':false}}", "deny write:a,deny tool:db_a,allow tool:b",
         NULL},
        {"{'default_agent':'plan'}", "deny write:a,allow read:a", NULL},
        {"{'agent':{'review':{'permission':{'edit':'deny'}}}}", "allow write:a", "opencode-review"},
    };
    for (size_t i = 0; i < COUNT(examples); i++)
        expect_import("opencode", examples[i]);
    expect_refusal("opencode", "{'permissions':{}}", "under \"permission\"");
    expect_refusal("opencode", "{'permision':{}}", "permission");
    expect_refusal("opencode", "{}\f{}", "at most 1 file");
    expect_refusal("other", "{}", "one of claude, codex, gemini, opencode, srt");
}

TEST(a_sandboxs_lists_restrict_and_open_only_hosts)
{
    static const char claudes[] =
        "{'permissions':{'defaultMode':'acceptEdits'},'sandbox':{"
        "'network':{'allowedDomains':['*.example.com',''],'deniedDomains':['a.example.com']},"
        "'filesystem':{'allowWrite':['/opt'],'denyWrite':['gen'],'denyRead':['keys']}}}";
    expect_import("claude",
                  (struct example){claudes,
                                   "allow net:b.example.com,deny net:a.example.com,allow write:a,"
                                   "deny write:/opt/a,deny write:gen/a,deny read:keys/a",
                                   "for commands alone"});
    expect_import("srt",
                  (struct example){"{'filesystem':{'denyRead':['~','keys'],'allowRead':['.']}}",
                                   "allow read:a,deny read:keys/a,deny read:~/a", NULL});
}

TEST(wrong_settings_are_refused_whole)
{
    static const char *const cases[][2] = {
        {PERMISSIONS("'deny':[1]"), "\"deny\""},
        {PERMISSIONS("'deny':['Bash(rm']"), "expected Tool or Tool(...)"},
        {PERMISSIONS("'additionalDirectories':[1]"), "\"additionalDirectories\""},
        {PERMISSIONS("'defaultMode':1"), "\"defaultMode\""},
        {PERMISSIONS("'defaultMode':'fast'"), "one of: default, "},
        {"{'sandbox':{'network':[]}}", "\"network\""},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        expect_refusal("claude", cases[i][0], cases[i][1]);
}

TEST(codexs_rules_never_widen)
{
    static const struct example examples[] = {
        {"GIT = ['git']; SUB = 'pu' + \"sh\"\nprefix_rule(GIT + [[SUB, 'pull']], None)",
         "allow exec:git push a,allow exec:git pull,ask exec:git fetch", "never does"},
        {"prefix_rule(['a\\\\b\\.', r'c\\d'])", "allow exec:'a\\b\\.' 'c\\d',ask exec:ab", NULL},
        {"prefix_rule(['echo'])\nprefix_rule(['echo', 'a\\tb'], 'forbidden')",
         "deny exec:echo 'a\tb',allow exec:echo b", "broadened"},
        {"prefix_rule(['ls'])\nprefix_rule(['say', 'a b'])", "ask exec:say a b", "dropped"},
        {"prefix_rule(['ls'])\nprefix_rule(['A=1'])", "ask exec:A=1 make", "an assignment"},
        {"network_rule('example.com', 'https', 'allow')\n"
         "network_rule(host='example.org', protocol='http', decision='allow')",
         "allow net:example.com:443,deny net:example.com:80,allow net:example.org:80", NULL},
        {"network_rule('example.com', 'https', 'allow')\n"
         "network_rule('example.com', 'http', 'deny', 'no')",
         "deny net:example.com:443", NULL},
        {"network_rule('example.com', 'socks5_tcp', 'allow')", "deny net:example.com:443",
         "only http and https"},
        {"host_executable(name='git', paths=['/bin/git'])", "ask exec:/bin/git", "behind a path"},
    };
    for (size_t i = 0; i < COUNT(examples); i++)
        expect_import("codex", examples[i]);

    CLEANUP(string_free) char *word = repeated("a", 250);
    CLEANUP(string_free)
    char *source = xasprintf("A = ['%s']\nprefix_rule(['ls'])\n"
                             "prefix_rule(['ls'] + A + A + A + A + A, 'prompt')",
                             word);
    CLEANUP(string_free)
    char *decisions = xasprintf("allow exec:ls,ask exec:ls %s %s %s %s b", word, word, word, word);
    expect_import("codex", (struct example){source, decisions, "too long for a pattern"});
}

TEST(wrong_rule_files_are_refused_whole)
{
    static const char *const cases[][2] = {
        {"prefix_rule(['a'], pattern=['b'])", "too many arguments"},
        {"prefix_rule(['a'], decision=['b'])", "\"decision\""},
        {"prefix_rule([])", "\"pattern\" is empty"},
        {"prefix_rule([[]])", "a string or a list of strings"},
        {"prefix_rule(pattern=['a'], pattern=['b'])", "given twice"},
        {"network_rule('example.com', 'https')", "\"decision\" is missing"},
        {"other_rule()", "expected prefix_rule"},
        {"prefix_rule(['a' 'b'])", "expected , or ]"},
        {"prefix_rule(['a'] 'b')", "expected , or )"},
        {"prefix_rule(['a\n'])", "has no end"},
        {"prefix_rule(['\\x41'])", "does not read this escape"},
        {"prefix_rule([r'\\''])", "in a raw string"},
        {"A = [[[[[[[[['a']]]]]]]]]", "nest too deep"},
        {"A = ['a'] + B", "a name that was given one"},
        {"A = ['a'] + 'b'", "two lists or two strings"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        expect_refusal("codex", cases[i][0], cases[i][1]);

    CLEANUP(string_free) char *doubling = repeated("A = [A, A]\n", 40);
    CLEANUP(string_free) char *huge = xasprintf("A = 'a'\n%s", doubling);
    expect_refusal("codex", huge, "too large");
    CLEANUP(string_free) char *choices = repeated("['a', 'b'], ", 11);
    CLEANUP(string_free) char *many = xasprintf("prefix_rule([%s])", choices);
    expect_refusal("codex", many, "over 1024 commands");
}

TEST(opencodes_list_and_its_rarer_rules_widen_nothing)
{
    static const struct example examples[] = {
        {"{'permissions':[{'action':'shell','resource':'rm *','effect':'deny'}]}",
         "deny exec:rm a,allow exec:make", NULL},
        {OPENCODE("'doom_loop':'deny'"), "allow exec:make", "no such setting"},
        {OPENCODE("'mcp_?':'deny'"), "deny tool:mcp_a,allow tool:other", "has no ?"},
        {OPENCODE("'edit':{'*':'deny','./src/*':'allow'}"), "deny write:src/a", "matches none"},
        {OPENCODE("'external_directory':{'*':'deny','/opt/data':'allow'}"), "deny read:/opt/data",
         "only an absolute path"},
        {OPENCODE("'bash':{'rm {env:X':'deny'}"), "deny exec:rm a", "fills in"},
    };
    for (size_t i = 0; i < COUNT(examples); i++)
        expect_import("opencode", examples[i]);
    expect_refusal("opencode", "{'permission':1}", "must be an object");
    expect_refusal("opencode", "{'permissions':[{'action':'shell','effect':'deny'}]}", "resource");
    expect_refusal("opencode", "{'agent':{'a b':{'tools':{}},'a_b':{'tools':{}},'c':{}}}",
                   "two agents would be the actor");
}

TEST(geminis_rarer_rules_widen_nothing)
{
    static const struct example examples[] = {
        {"{'mcp':{'excluded':['db']}}", "deny tool:mcp_db_query", NULL},
        {TOOL("read_file", "allow", 1) "commandPrefix = 'make'\n", "ask exec:make",
         "never matches"},
        {TOOL("web_fetch", "deny", 1) "argsPattern = 'secret'\n", "deny net:example.com:443", NULL},
        {TOOL("write_file", "deny", 1) TOOL("replace", "allow", 1), "deny write:a", "the stricter"},
    };
    for (size_t i = 0; i < COUNT(examples); i++)
        expect_import("gemini", examples[i]);
    expect_refusal("gemini", EXPRESSION("[a", "deny"), "a [ has no ]");
    expect_refusal("gemini", EXPRESSION("a)", "deny"), "a ) has no (");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(claudes_paths_never_widen),
        cmocka_unit_test(claudes_hosts_tools_and_commands_never_widen),
        cmocka_unit_test(read_only_commands_come_along_and_yield_to_rules),
        cmocka_unit_test(shell_syntax_holds_back_its_own_lines_alone),
        cmocka_unit_test(an_allow_works_or_is_reported),
        cmocka_unit_test(credentials_are_denied_and_each_other_key_is_reported),
        cmocka_unit_test(geminis_highest_rule_wins_or_the_stricter_one),
        cmocka_unit_test(an_expression_shrinks_in_an_allow_and_grows_in_a_deny),
        cmocka_unit_test(opencodes_last_rule_wins_or_the_stricter_one),
        cmocka_unit_test(a_sandboxs_lists_restrict_and_open_only_hosts),
        cmocka_unit_test(wrong_settings_are_refused_whole),
        cmocka_unit_test(codexs_rules_never_widen),
        cmocka_unit_test(wrong_rule_files_are_refused_whole),
        cmocka_unit_test(opencodes_list_and_its_rarer_rules_widen_nothing),
        cmocka_unit_test(geminis_rarer_rules_widen_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
