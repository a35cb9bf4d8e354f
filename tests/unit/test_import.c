/* Other tools' settings, judged by what the imported policy decides and what its report says. */
#include "policy/import/import.h"
#include "policy/tools/expectations.h"
#include "tests/unit/support.h"

#define PERMISSIONS(members) "{'permissions':{" members "}}"
#define BYPASS(members) PERMISSIONS("'defaultMode':'bypassPermissions'," members)

struct example {
    const char *source;
    const char *decisions; /* "EFFECT ACTION:RESOURCE", with commas */
    const char *report;    /* words that one entry of the report has, or NULL */
};

typedef int importer(const char *source, struct import *out, struct error *err);

static int from_claude(const char *source, struct import *out, struct error *err)
{
    CLEANUP(json_free) json_t *settings = json_of(source);
    return import_claude(settings, out, err);
}

static int from_srt(const char *source, struct import *out, struct error *err)
{
    CLEANUP(json_free) json_t *settings = json_of(source);
    return import_srt(settings, out, err);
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

static void expect_import(importer *convert, struct example example)
{
    struct error err;
    CLEANUP(import_done) struct import import = {0};
    CLEANUP(policy_free) struct policy *policy = NULL;
    CLEANUP(json_free) json_t *tests = as_tests(example.decisions);
    CLEANUP(json_free) json_t *result = NULL;
    SUCCEEDS(convert(example.source, &import, &err));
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

static void expect_refusal(importer *convert, const char *source, const char *words)
{
    struct error err;
    CLEANUP(import_done) struct import import = {0};
    FAILS(convert(source, &import, &err), ERR_USAGE, words);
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
        expect_import(from_claude, examples[i]);
}

TEST(claudes_hosts_tools_and_commands_never_widen)
{
    static const struct example examples[] = {
        {PERMISSIONS("'allow':['WebFetch']"), "allow net:example.com", NULL},
        {BYPASS("'deny':['WebFetch(example.com)']"), "deny net:example.org", "domain:HOST"},
        {BYPASS("'deny':['WebFetch(domain:https://a.example.com/x)']"),
         "deny net:a.example.com,allow net:example.com", "broadened"},
        {BYPASS("'deny':['WebFetch(domain:api.*.example.com)']"),
         "deny net:api.eu.example.com,allow net:example.org", "broadened"},
        {BYPASS("'deny':['WebFetch(domain:not a host)']"), "deny net:example.org", "deny net:*"},
        {PERMISSIONS("'allow':['WebFetch(domain:api.*.example.com)']"),
         "deny net:api.eu.example.com", "dropped"},
        {BYPASS("'deny':['Web*']"), "deny tool:WebSearch,deny net:example.com,allow exec:ls", NULL},
        {PERMISSIONS("'allow':['mcp__*']"), "deny tool:mcp__a__b", "only after mcp__SERVER__"},
        {BYPASS("'deny':['Agent(Explore)']"), "deny tool:Agent,deny tool:Task,allow tool:Skill",
         "a whole tool"},
        {PERMISSIONS("'allow':['Bash(ls','Bash()']"), "ask exec:ls", "brackets are empty"},
        {BYPASS("'deny':['Bash(:*)']"), "deny exec:ls", "no command before"},
        {BYPASS("'deny':['Bash(* | sh)']"), "deny exec:sh a.sh,allow exec:ls", "broadened"},
        {BYPASS("'deny':['Bash(make all 2>&1)']"), "deny exec:make all 2>&1,allow exec:make b",
         "broadened"},
        {BYPASS("'disableBypassPermissionsMode':'disable'"), "ask exec:ls,ask write:a", NULL},
        {"{'permissions':{},'hooks':{}}", "ask exec:ls", "they are programs"},
    };
    for (size_t i = 0; i < COUNT(examples); i++)
        expect_import(from_claude, examples[i]);
}

TEST(a_sandboxs_lists_restrict_and_open_only_hosts)
{
    static const char claudes[] =
        "{'permissions':{'defaultMode':'acceptEdits'},'sandbox':{"
        "'network':{'allowedDomains':['*.example.com',''],'deniedDomains':['a.example.com']},"
        "'filesystem':{'allowWrite':['/opt'],'denyWrite':['gen'],'denyRead':['keys']}}}";
    expect_import(from_claude,
                  (struct example){claudes,
                                   "allow net:b.example.com,deny net:a.example.com,allow write:a,"
                                   "deny write:/opt/a,deny write:gen/a,deny read:keys/a",
                                   "for commands alone"});
    expect_import(from_srt,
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
        {PERMISSIONS("'defaultMode':'fast'"), "the modes are: default, "},
        {"{'sandbox':{'network':[]}}", "\"network\""},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        expect_refusal(from_claude, cases[i][0], cases[i][1]);
}

TEST(codexs_rules_never_widen)
{
    static const struct example examples[] = {
        {"GIT = ['git']; SUB = 'pu' + \"sh\"\nprefix_rule(GIT + [[SUB, 'pull']], None)",
         "allow exec:git push a,allow exec:git pull,deny exec:git log", "never does"},
        {"prefix_rule(['a\\\\b\\.', r'c\\d'])", "allow exec:'a\\b\\.' 'c\\d',deny exec:ab", NULL},
        {"prefix_rule(['echo'])\nprefix_rule(['echo', 'a\\tb'], 'forbidden')",
         "deny exec:echo 'a\tb',allow exec:echo b", "broadened"},
        {"prefix_rule(['ls'])\nprefix_rule(['echo', 'a b'])", "deny exec:echo a b", "dropped"},
        {"prefix_rule(['ls'])\nprefix_rule(['A=1'])", "deny exec:A=1 make", "an assignment"},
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
        expect_import(import_codex, examples[i]);

    CLEANUP(string_free) char *word = repeated("a", 250);
    CLEANUP(string_free)
    char *source = xasprintf("A = ['%s']\nprefix_rule(['ls'])\n"
                             "prefix_rule(['ls'] + A + A + A + A + A, 'prompt')",
                             word);
    CLEANUP(string_free)
    char *decisions = xasprintf("allow exec:ls,ask exec:ls %s %s %s %s b", word, word, word, word);
    expect_import(import_codex, (struct example){source, decisions, "too long for a pattern"});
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
        expect_refusal(import_codex, cases[i][0], cases[i][1]);

    CLEANUP(string_free) char *doubling = repeated("A = [A, A]\n", 40);
    CLEANUP(string_free) char *huge = xasprintf("A = 'a'\n%s", doubling);
    expect_refusal(import_codex, huge, "too large");
    CLEANUP(string_free) char *choices = repeated("['a', 'b'], ", 11);
    CLEANUP(string_free) char *many = xasprintf("prefix_rule([%s])", choices);
    expect_refusal(import_codex, many, "over 1024 commands");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(claudes_paths_never_widen),
        cmocka_unit_test(claudes_hosts_tools_and_commands_never_widen),
        cmocka_unit_test(a_sandboxs_lists_restrict_and_open_only_hosts),
        cmocka_unit_test(wrong_settings_are_refused_whole),
        cmocka_unit_test(codexs_rules_never_widen),
        cmocka_unit_test(wrong_rule_files_are_refused_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
