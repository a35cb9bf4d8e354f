/* Decisions over chains and policies. family_decide checks each one against a grant too. */
#include "tests/unit/family.h"

#define RULE(effect, actor, action, resource) \
    "{'effect':'" effect "','actor':'" actor "','action':'" action "','resource':'" resource "'}"
#define POLICY(rules) "{'rules':[" rules "]}"

struct outcome {
    const char *right;
    enum effect effect;
};

static void expect_all(const struct family *family, const struct outcome *cases, size_t count)
{
    for (size_t i = 0; i < count; i++)
        family_expect(family, cases[i].right, cases[i].effect);
}

TEST(the_strictest_rule_wins_and_is_named)
{
    CLEANUP(family_free)
    struct family *family =
        family_new("{'sets':{'staff':['@workers','lead'],'workers':['worker-*']},'rules':["
                   "{'effect':'allow','actor':'@staff','action':['exec','branch'],'resource':'*'},"
                   "{'effect':'ask','actor':'worker-*','action':'exec','resource':'git *'},"
                   "{'effect':'deny','actor':'worker-*','action':'exec','resource':'git push *',"
                   "'reason':'pushes go through review'}]}");
    policy_set_version(family->policy, 12);
    family_add(family, "worker-1", (struct wish){.allow = "exec:*,net:*,branch:a"});
    family_expect(family, "exec:make", EFFECT_ALLOW);
    family_expect(family, "exec:git log", EFFECT_ASK);

    struct decision decision = family_decide(family, "exec:git push origin main");
    assert_int_equal(decision.effect, EFFECT_DENY);
    assert_string_equal(decision.rule, "rule 3 of policy version 12");
    assert_string_equal(decision.reason,
                        "rule 3 of policy version 12 denies exec:git push * to worker-* (pushes go "
                        "through review); to get more, ask an admin to change the policy (writ "
                        "policy show)");
    decision = family_decide(family, "net:example.com");
    assert_string_equal(decision.rule, "no rule of policy version 12");
    decision = family_decide(family, "branch:b");
    assert_non_null(strstr(decision.reason, "writ token grant worker-1 branch:b"));
}

TEST(an_ask_on_the_unlisted_yields_to_allows_and_denies)
{
    CLEANUP(family_free)
    struct family *family = family_new(
        "{'rules':[{'effect':'allow','actor':'*','action':'exec','resource':'git *'},"
        "{'effect':'allow','actor':'*','action':'write','resource':'src'},"
        "{'effect':'deny','actor':'*','action':'exec','resource':'rm *'},"
        "{'effect':'ask','actor':'*','action':['exec','write'],'resource':'@unlisted'},"
        "{'effect':'ask','actor':'*','action':'tool','resource':'@unlisted','repo':'/other'}]}");
    struct error err;
    FAILS(family_mint(family, "web", (struct wish){.deny = "exec:@unlisted"}, &err), ERR_USAGE,
          "only an ask");
    SUCCEEDS(family_mint(family, "lead", (struct wish){.preset = "full-access"}, &err));
    static const struct outcome cases[] = {
        {"exec:git log", EFFECT_ALLOW}, {"exec:git log && make", EFFECT_ASK},
        {"exec:rm a", EFFECT_DENY},     {"write:src/a", EFFECT_ALLOW},
        {"write:lib/a", EFFECT_ASK},    {"write:/opt/a", EFFECT_DENY},
        {"read:lib/a", EFFECT_DENY},    {"tool:Skill", EFFECT_DENY}};
    expect_all(family, cases, COUNT(cases));

    /* A token that has the right, under a policy that now asks only in another repository. */
    CLEANUP(family_free)
    struct family *wide = family_new(POLICY(RULE("allow", "*", "tool", "*")));
    family_add(wide, "lead", (struct wish){.allow = "tool:*"});
    family_expect(wide, "tool:Skill", EFFECT_ALLOW);
    family_set_policy(wide, POLICY("{'effect':'ask','actor':'*','action':'tool',"
                                   "'resource':'@unlisted','repo':'/other'}"));
    family_expect(wide, "tool:Skill", EFFECT_DENY);
}

TEST(every_ancestor_and_its_policy_bind)
{
    CLEANUP(family_free)
    struct family *family =
        family_new(POLICY(RULE("allow", "*", "env", "*") "," RULE("deny", "lead", "env", "C")));
    family_add(family, "lead", (struct wish){.allow = "env:A,env:B,env:C", .ask = "env:B"});
    family_add(family, "web", (struct wish){.allow = "env:*"});
    static const struct outcome cases[] = {{"env:A", EFFECT_ALLOW},
                                           {"env:B", EFFECT_ASK},
                                           {"env:C", EFFECT_DENY},
                                           {"env:D", EFFECT_DENY}};
    expect_all(family, cases, COUNT(cases));
    family_set_policy(family, POLICY(RULE("allow", "web", "env", "*")));
    family_expect(family, "env:A", EFFECT_DENY);
}

TEST(no_token_is_a_denial)
{
    struct error err;
    CLEANUP(family_free) struct family *family = family_new(NULL);
    FAILS(chain_require(&family->chain, family->policy, ACTION_EXEC, "ls", &err), ERR_DENIED,
          "without a token");
}

TEST(reading_and_writing_bear_on_each_other)
{
    CLEANUP(family_free) struct family *family = family_new(NULL);
    family_add(family, "web",
               (struct wish){.allow = "write:src,read:docs",
                             .ask = "read:src/private,read:notes,write:docs",
                             .deny = "read:src/key,write:src/gen"});
    static const struct outcome cases[] = {
        {"read:src/a", EFFECT_ALLOW},      {"write:src/key", EFFECT_DENY},
        {"read:src/gen", EFFECT_ALLOW},    {"write:src/gen", EFFECT_DENY},
        {"write:src/private", EFFECT_ASK}, {"read:notes", EFFECT_ASK},
        {"write:notes", EFFECT_DENY},      {"read:docs", EFFECT_ALLOW},
        {"write:docs", EFFECT_ASK},        {"commit:src/a", EFFECT_DENY},
    };
    expect_all(family, cases, COUNT(cases));
}

TEST(unlisted_asks_stay_under_the_ceilings)
{
    CLEANUP(family_free) struct family *family = family_new(NULL);
    family_add(family, "lead", (struct wish){.allow = "net:*.example.com,read:**"});
    family_add(family, "web", (struct wish){.unlisted = "ask"});
    family_expect(family, "net:a.example.com", EFFECT_ASK);
    family_expect(family, "net:example.org", EFFECT_DENY);
    family_expect(family, "read:.env", EFFECT_DENY);
}

TEST(delegate_only_binds_the_bearer_alone)
{
    CLEANUP(family_free) struct family *family = family_new(NULL);
    family_add(family, "lead", (struct wish){.allow = "read:**,delegate:*", .delegate_only = true});
    family_expect(family, "read:a", EFFECT_DENY);
    family_expect(family, "delegate:web", EFFECT_ALLOW);
    family_add(family, "web", (struct wish){.allow = "read:**"});
    family_expect(family, "read:a", EFFECT_ALLOW);
}

TEST(a_set_that_vanishes_fails_closed)
{
#define OPEN "'rules':[{'effect':'allow','actor':'*','action':['env','read'],'resource':'*'}]}"
    CLEANUP(family_free) struct family *family = family_new("{'sets':{'a':['A'],'b':['B']}," OPEN);
    family_add(family, "web", (struct wish){.allow = "env:@a,read:**", .ask = "read:@b"});
    family_expect(family, "env:A", EFFECT_ALLOW);
    family_expect(family, "read:x", EFFECT_ALLOW);
    family_set_policy(family, "{'sets':{'a':['Z'],'b':['../B']}," OPEN);
    family_expect(family, "env:A", EFFECT_DENY);
    family_expect(family, "env:Z", EFFECT_ALLOW);
    family_expect(family, "read:x", EFFECT_DENY);
    family_set_policy(family, "{" OPEN);
    family_expect(family, "env:Z", EFFECT_DENY);
    family_expect(family, "read:x", EFFECT_DENY);
}

TEST(application_actions_are_kept_apart)
{
    /* "a.Aa" and "a.BB" share a scope in the index. */
    CLEANUP(family_free)
    struct family *family = family_new(POLICY(RULE("allow", "*", "a.Aa", "*")));
    family_add(family, "web", (struct wish){.allow = "a.Aa:users/*,a.BB:*"});
    family_expect(family, "a.Aa:users/1", EFFECT_ALLOW);
    family_expect(family, "a.Aa:orders/1", EFFECT_DENY);
    family_expect(family, "a.BB:users/1", EFFECT_DENY);
}

TEST(denies_look_through_wrappers)
{
    static const char *const denied[] = {
        "git push",
        "/usr/bin/git push origin",
        "CI=1 A+=2 git push",
        "env -i A=1 ./git push",
        "timeout -s KILL 5 nice -n 1 git push",
        "sudo -u me xargs git push",
        "strace a b c d e f g h i j k l m n o p q r git push",
        "eval git push",
        "git status && git push",
        "git \"pu\"sh",
        "echo $(git push)",
        "ls\ngit push",
        "git pus?",
    };
    static const char *const allowed[] = {"git pushy", "echo git push", "timeout 5 git log",
                                          "CI=1 make git push"};
    CLEANUP(family_free)
    struct family *in_policy = family_new(
        POLICY(RULE("allow", "*", "exec", "*") "," RULE("deny", "*", "exec", "git push *")));
    family_add(in_policy, "web", (struct wish){.allow = "exec:*"});
    CLEANUP(family_free) struct family *in_token = family_new(NULL);
    family_add(in_token, "web", (struct wish){.allow = "exec:*", .deny = "exec:git push *"});
    CLEANUP(family_free) struct family *open = family_new(NULL);
    family_add(open, "web", (struct wish){.allow = "exec:*"});

    for (size_t i = 0; i < COUNT(denied) + COUNT(allowed); i++) {
        bool deny = i < COUNT(denied);
        CLEANUP(string_free)
        char *right = xasprintf("exec:%s", deny ? denied[i] : allowed[i - COUNT(denied)]);
        family_expect(in_policy, right, deny ? EFFECT_DENY : EFFECT_ALLOW);
        family_expect(in_token, right, deny ? EFFECT_DENY : EFFECT_ALLOW);
        family_expect(open, right, EFFECT_ALLOW);
    }
}

static enum effect decide_argv(const struct family *family, const char *words)
{
    struct error err;
    CLEANUP(strings_done) struct strings argv = list_of(words);
    CLEANUP(request_done) struct request request = {0};
    SUCCEEDS(request_from_argv(&argv, &(struct site){0}, &request, &err));
    struct decision decision;
    chain_decide(&family->chain, family->policy, &request, &decision);
    return decision.effect;
}

TEST(arguments_are_words_and_scripts_are_lines)
{
    static const struct outcome cases[] = {
        {"git,log,--grep,a && b", EFFECT_ALLOW},
        {"git,commit,-m,x", EFFECT_ASK},
        {"sh,-c,git  status", EFFECT_ALLOW},
        {"/bin/bash,-c,git push", EFFECT_DENY},
        {"sh,-c,curl example.com", EFFECT_DENY},
        {"sh,-c,git status; curl example.com", EFFECT_DENY},
        {"./sh,-c,git status", EFFECT_DENY},
        {"bash,build.sh", EFFECT_ALLOW},
        {"bash,-lc,git  push", EFFECT_DENY},
        {"bash,-o,pipefail,-c,a | b", EFFECT_DENY},
        {"bash,-o,pipefail,-c,git log | git apply", EFFECT_ALLOW},
        {"env,sh,-c,a | b", EFFECT_DENY},
        {"env,-S,git push", EFFECT_DENY},
        {"env,-Sgit,push", EFFECT_DENY},
        {"env,-vSgit,push", EFFECT_DENY},
        {"env,--split-string=git,push", EFFECT_DENY},
        {"env,git,commit", EFFECT_ASK},
        {"sudo,git,commit", EFFECT_DENY},
        {"/tmp/git,status", EFFECT_DENY},
        {"git x/../../bin/sh", EFFECT_DENY},
        {"LD_PRELOAD=x.so,git,status", EFFECT_DENY},
    };
    CLEANUP(family_free) struct family *family = family_new(NULL);
    family_add(family, "web",
               (struct wish){.allow = "exec:git *,exec:bash *,exec:sh *,exec:env *",
                             .ask = "exec:git commit *",
                             .deny = "exec:git push *"});
    for (size_t i = 0; i < COUNT(cases); i++)
        CHECK(decide_argv(family, cases[i].right) == cases[i].effect, "%s", cases[i].right);
}

TEST(what_is_not_understood_needs_a_lone_star_in_every_layer)
{
    CLEANUP(family_free) struct family *family = family_new(NULL);
    family_add(family, "lead", (struct wish){.allow = "exec:*", .ask = "exec:rm *"});
    family_expect(family, "exec:git log | $count", EFFECT_ASK);
    family_expect(family, "exec:eval \"$line\"", EFFECT_ASK);
    family_expect(family, "exec:echo 'unfinished", EFFECT_ASK);
    family_add(family, "web", (struct wish){.allow = "exec:git *,exec:wc *"});
    family_expect(family, "exec:git log | $count", EFFECT_DENY);
    family_expect(family, "exec:git log | wc", EFFECT_ALLOW);
}

TEST(the_default_policy_guards_secrets_and_settings)
{
    static const struct outcome cases[] = {
        {"exec:make && make test", EFFECT_ALLOW},
        {"read:/etc/hosts", EFFECT_ALLOW},
        {"write:~/notes/a", EFFECT_ALLOW},
        {"net:example.com:443", EFFECT_ALLOW},
        {"env:API_KEY", EFFECT_ALLOW},
        {"env:WRIT_TOKEN", EFFECT_DENY},
        {"read:/home/me/.ssh/id_ed25519", EFFECT_DENY},
        {"write:~/.aws/credentials", EFFECT_DENY},
        {"read:/etc/ssh/ssh_host_rsa_key", EFFECT_DENY},
        {"read:/etc/ssh/ssh_config", EFFECT_ALLOW},
        {"read:a/b/.env", EFFECT_DENY},
        {"read:.env.test.local", EFFECT_DENY},
        {"read:deploy/prod.env", EFFECT_DENY},
        {"read:infra/terraform.tfstate.backup", EFFECT_DENY},
        {"read:src/env.c", EFFECT_ALLOW},
        {"write:pkg/.envrc", EFFECT_DENY},
        {"write:writ.json", EFFECT_DENY},
        {"write:pkg/writ.json", EFFECT_ALLOW},
        {"write:CLAUDE.md", EFFECT_ALLOW},
        {"write:.claude", EFFECT_DENY},
        {"write:.claude/worktrees", EFFECT_ALLOW},
        {"write:a/.claude/worktrees/x/src/a.c", EFFECT_ALLOW},
        {"write:.claude/worktrees2/a", EFFECT_DENY},
        {"write:.claude/worktrees/x/.claude/settings.json", EFFECT_DENY},
        {"write:.claude/worktrees/x/.vscode/tasks.json", EFFECT_DENY},
        {"write:.claude/skills/.claude/worktrees/x", EFFECT_DENY},
        {"write:.claude/settings.json", EFFECT_DENY},
        {"read:.claude/settings.json", EFFECT_ALLOW},
        {"write:~/.bashrc", EFFECT_DENY},
        {"branch:main", EFFECT_DENY},
        {"branch:writ/api", EFFECT_ALLOW},
        {"admin:tokens", EFFECT_DENY},
    };
    CLEANUP(family_free) struct family *family = family_new(NULL);
    family_add(family, "web",
               (struct wish){.allow = "exec:*,write:/**,net:*,env:*,branch:*,admin:*"});
    expect_all(family, cases, COUNT(cases));
}

TEST(a_refusal_is_two_harmless_lines)
{
    struct error err;
    CLEANUP(family_free) struct family *family = family_new(NULL);
    family_add(family, "web", (struct wish){.allow = "team:a,worktree:w", .ask = "team:b"});
    CLEANUP(json_free) json_t *value = grant_to_json(&family->chain, family->policy);
    CLEANUP(grant_free) struct grant *grant = NULL;
    SUCCEEDS(grant_from_json(value, &grant, &err));
    SUCCEEDS(grant_require(grant, ACTION_TEAM, "a", NULL, &err));
    FAILS(grant_require(grant, ACTION_TEAM, "b", NULL, &err), ERR_NEEDS_APPROVAL,
          "needs approval: team \"b\"\n  token web (web) asks before team:b");
    FAILS(grant_require(grant, ACTION_COMMIT, "a\nb", NULL, &err), ERR_DENIED, "\"a\\x0ab\"\n  ");
    assert_ptr_equal(strchr(err.message, '\n'), strrchr(err.message, '\n'));
    CLEANUP(string_free) char *path = repeated("a/", 2000);
    FAILS(grant_require(grant, ACTION_COMMIT, path, NULL, &err), ERR_DENIED, "writ token grant");

    CLEANUP(strings_done) struct strings worktrees = {0};
    assert_true(grant_literals(grant, ACTION_WORKTREE, &worktrees));
    expect_text(strings_join(&worktrees, ","), "w");
}

TEST(wrong_grants_are_refused)
{
#define LAYER(rule) "{'layers':[{'token':'t','actor':'a','rules':[" rule "]}]}"
    static const char *const cases[][2] = {
        {"{'layers':[]}", "no layer"},
        {"{'layers':[{'actor':'a','rules':[]}]}", "policy"},
        {LAYER("{'effect':'deny','action':'read','resource':['@x']}"), "set"},
        {LAYER("{'effect':'allow','action':'read','resource':['../x']}"), ".."},
        {LAYER("{'effect':'allow','action':'a.b','resource':['x']}"), "does not enforce"},
        {LAYER("{'effect':'allow','action':'read','resource':['x'],'when':1}"), "when"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct error err;
        struct grant *grant = NULL;
        CLEANUP(json_free) json_t *value = json_of(cases[i][0]);
        FAILS(grant_from_json(value, &grant, &err), ERR_USAGE, cases[i][1]);
    }
}

TEST(no_wildcard_reaches_writs_own_variables)
{
    CLEANUP(family_free) struct family *family = family_new(NULL);
    family_add(family, "web", (struct wish){.allow = "env:*"});
    family_expect(family, "env:WRITER", EFFECT_ALLOW);
    family_expect(family, "env:WRIT_TOKEN", EFFECT_DENY);
}

TEST(a_path_that_climbs_out_of_an_unknown_place_matches_nothing)
{
    struct error err;
    CLEANUP(family_free) struct family *family = family_new(NULL);
    family_add(family, "web", (struct wish){.allow = "read:**,commit:**"});
    const struct chain *chain = &family->chain;
    SUCCEEDS(chain_require(chain, family->policy, ACTION_READ, "a/../b", &err));
    FAILS(chain_require(chain, family->policy, ACTION_READ, "a/../../b", &err), ERR_DENIED,
          "climbs out");
    FAILS(chain_require(chain, family->policy, ACTION_COMMIT, "../b", &err), ERR_DENIED,
          "from the worktree's root");
    FAILS(chain_require(chain, family->policy, ACTION_READ, "", &err), ERR_USAGE, "empty");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_strictest_rule_wins_and_is_named),
        cmocka_unit_test(an_ask_on_the_unlisted_yields_to_allows_and_denies),
        cmocka_unit_test(every_ancestor_and_its_policy_bind),
        cmocka_unit_test(no_token_is_a_denial),
        cmocka_unit_test(reading_and_writing_bear_on_each_other),
        cmocka_unit_test(unlisted_asks_stay_under_the_ceilings),
        cmocka_unit_test(delegate_only_binds_the_bearer_alone),
        cmocka_unit_test(a_set_that_vanishes_fails_closed),
        cmocka_unit_test(application_actions_are_kept_apart),
        cmocka_unit_test(denies_look_through_wrappers),
        cmocka_unit_test(arguments_are_words_and_scripts_are_lines),
        cmocka_unit_test(what_is_not_understood_needs_a_lone_star_in_every_layer),
        cmocka_unit_test(the_default_policy_guards_secrets_and_settings),
        cmocka_unit_test(a_refusal_is_two_harmless_lines),
        cmocka_unit_test(wrong_grants_are_refused),
        cmocka_unit_test(no_wildcard_reaches_writs_own_variables),
        cmocka_unit_test(a_path_that_climbs_out_of_an_unknown_place_matches_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
