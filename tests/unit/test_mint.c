/* From mint options to rights. */
#include "policy/rules/preset.h"
#include "tests/unit/family.h"

static void expect_allows(const struct family *family, const char *action, const char *expected)
{
    expect_text(family_list(family, EFFECT_ALLOW, action), expected);
}

TEST(presets_are_written_in_normal_form)
{
    static const char *const names[] = {"workspace", "edit", "full-access"};
    for (size_t i = 0; i < COUNT(names); i++) {
        struct error err;
        CLEANUP(rights_done) struct rights rights = {0};
        CLEANUP(rights_done) struct rights parsed = {0};
        SUCCEEDS(preset_add(names[i], &rights, &err));
        for (size_t j = 0; j < rights.count; j++) {
            SUCCEEDS(rights_add_checked(&parsed, &rights.items[j], &err));
            assert_string_equal(parsed.items[j].pattern, rights.items[j].pattern);
        }
    }
}

TEST(the_presets)
{
    static const char *const cases[][4] = {
        /* preset, exec, read, write */
        {NULL, "*", "**,@toolchains,@caches", "**"},
        {"read-only", "*", "**,@toolchains,@caches", ""},
        {"none", "", "", ""},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct error err;
        CLEANUP(family_free) struct family *family = family_new(NULL);
        SUCCEEDS(family_mint(family, "web", (struct wish){.preset = cases[i][0]}, &err));
        expect_allows(family, "exec", cases[i][1]);
        expect_allows(family, "read", cases[i][2]);
        expect_allows(family, "write", cases[i][3]);
        expect_allows(family, "sandbox", "native,bubblewrap,container,seatbelt,none");
        enum effect toolchains = cases[i][2][0] ? EFFECT_ALLOW : EFFECT_DENY;
        family_expect(family, "read:~/.cargo/bin/cargo", toolchains);
        family_expect(family, "env:RUSTUP_HOME", toolchains);
        family_expect(family, "env:CARGO_HOME", EFFECT_DENY);
        family_expect(family, "net:example.com", EFFECT_DENY);
    }
}

TEST(a_worktree_and_owned_paths_replace_the_presets)
{
    struct error err;
    CLEANUP(family_free) struct family *family = family_new(NULL);
    SUCCEEDS(family_mint(family, "lead", (struct wish){.allow = "delegate:*"}, &err));
    SUCCEEDS(
        family_mint(family, "api", (struct wish){.worktree = "api", .own = "./src/api/**"}, &err));
    expect_allows(family, "worktree", "api");
    expect_allows(family, "branch", "writ/api");
    expect_allows(family, "commit", "src/api/**");
    expect_allows(family, "write", "**");
    expect_allows(family, "delegate", "");

    CLEANUP(family_free) struct family *other = family_new(NULL);
    SUCCEEDS(family_mint(other, "web", (struct wish){.worktree = "w", .branch = "fix/a"}, &err));
    expect_allows(other, "branch", "fix/a");
}

TEST(a_reader_can_hand_out_a_worktree)
{
    struct error err;
    CLEANUP(family_free) struct family *family = family_new(NULL);
    struct wish reader = {.preset = "read-only", .allow = "delegate:*"};
    SUCCEEDS(family_mint(family, "lead", reader, &err));
    reader.worktree = "api";
    SUCCEEDS(family_mint(family, "review", reader, &err));
    expect_allows(family, "worktree", "api");
    expect_allows(family, "branch", "");
}

TEST(only_read_also_narrows_writing)
{
    struct error err;
    CLEANUP(family_free) struct family *family = family_new(NULL);
    SUCCEEDS(family_mint(family, "web", (struct wish){.only = "read:src/**,read:/opt/data"}, &err));
    expect_allows(family, "read", "src/**,/opt/data");
    expect_allows(family, "write", "src/**");
    family_expect(family, "read:docs/a", EFFECT_DENY);
}

TEST(a_preset_is_cut_down_to_fit)
{
    struct error err;
    CLEANUP(family_free)
    struct family *family = family_new(
        "{'sets':{'safe':['ls *','cat *']},'rules':["
        "{'effect':'allow','actor':'*','action':'exec','resource':['@safe','git *']},"
        "{'effect':'ask','actor':'*','action':'exec','resource':['git push *','make *']},"
        "{'effect':'allow','actor':'*','action':'read','resource':['/**/docs','/home/me/.nvm']},"
        "{'effect':'allow','actor':'*','action':'write','resource':['src','/opt']},"
        "{'effect':'allow','actor':'*','action':['delegate','branch'],'resource':'*'}]}");
    SUCCEEDS(family_mint(family, "lead",
                         (struct wish){.allow = "delegate:*", .only = "branch:writ/a,branch:b"},
                         &err));
    SUCCEEDS(family_mint(family, "web", (struct wish){0}, &err));
    expect_allows(family, "exec", "@safe,git *");
    expect_text(family_list(family, EFFECT_ASK, "exec"), "make *");
    expect_allows(family, "read", "**/docs,src,~/.nvm");
    expect_allows(family, "write", "src");
    expect_allows(family, "branch", "writ/a");
    expect_allows(family, "sandbox", "");
}

TEST(named_rights_must_fit)
{
    static const struct {
        struct wish wish;
        const char *example; /* NULL if it fits */
    } cases[] = {
        {{.only = "write:src/api/**/*.c"}, NULL},
        {{.allow = "write:**/*.c"}, "write \"x/x.c\""},
        {{.own = "docs"}, "commit \"docs\""},
        {{.allow = "read:/home/me/notes/a"}, NULL},
        {{.allow = "read:~/**"}, "read \"/home/me/x\""},
        {{.allow = "net:a.example.com:443"}, NULL},
        {{.allow = "net:*.example.com"}, "net \"x.example.com\""},
        {{.ask = "net:example.org:80"}, NULL},
        {{.allow = "net:example.org:80"}, "net \"example.org:80\""},
        {{.allow = "net:example.org"}, "net \"example.org"},
        {{.ask = "net:*"}, "net \"x\""},
        {{.deny = "net:*"}, NULL},
        {{.allow = "sandbox:*"}, "sandbox \"landlock\""},
        {{.allow = "listen:*"}, "listen \"2\""},
        {{.allow = "delegate:*"}, "delegate \"x\""},
        {{.allow = "force:*"}, "force \"*\""},
        {{.worktree = "w", .branch = "release"}, "branch \"release\""},
    };
    const struct wish lead = {
        .allow = "delegate:web*,read:~/notes,net:*.example.com:443,listen:1",
        .only = "write:src/**,commit:src/**",
        .ask = "net:example.org",
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct error err;
        CLEANUP(family_free) struct family *family = family_new(NULL);
        SUCCEEDS(family_mint(family, "lead", lead, &err));
        if (cases[i].example)
            FAILS(family_mint(family, "web", cases[i].wish, &err), ERR_DENIED, cases[i].example);
        else
            SUCCEEDS(family_mint(family, "web", cases[i].wish, &err));
    }
}

TEST(only_admin_gets_admin_rights_and_not_by_name_alone)
{
    struct error err;
    struct wish wish = {.allow = "admin:*,delegate:*"};
    CLEANUP(family_free) struct family *family = family_new(NULL);
    FAILS(family_mint(family, "lead", wish, &err), ERR_DENIED, "policy version 1 allows to lead");
    family_add(family, "lead", wish);
    FAILS(family_mint(family, "admin", wish, &err), ERR_DENIED, "policy version 1 allows to lead");

    CLEANUP(family_free) struct family *admins = family_new(NULL);
    SUCCEEDS(family_mint(admins, "admin", wish, &err));
    FAILS(family_mint(admins, "web", wish, &err), ERR_DENIED, "policy version 1 allows to web");
}

TEST(delegation_needs_the_right_and_has_a_depth)
{
    struct error err;
    struct wish wish = {.allow = "delegate:web"};
    CLEANUP(family_free) struct family *family = family_new(NULL);
    SUCCEEDS(family_mint(family, "lead", wish, &err));
    FAILS(family_mint(family, "api", wish, &err), ERR_DENIED, "refused: delegate \"api\"");
    for (size_t i = 0; i < CHAIN_MAX_ANCESTORS; i++)
        SUCCEEDS(family_mint(family, "web", wish, &err));
    FAILS(family_mint(family, "web", wish, &err), ERR_TOO_LARGE, "16 deep");
    family_expect(family, "write:a", EFFECT_ALLOW);
}

TEST(wrong_options_are_usage_errors)
{
    static const struct {
        struct wish wish;
        const char *words;
    } cases[] = {
        {{.preset = "all"},
         "workspace, read-only, edit, full-access, claude, codex, gemini, opencode, none"},
        {{.deny = "read:@nothing"}, "unknown set"},
        {{.allow = "net:@toolchains"}, "in the set"},
        {{.own = "/etc"}, "relative"},
        {{.only = "read"}, "not a right"},
        {{.own = "@toolchains"}, "a set"},
        {{.worktree = "../x"}, "worktree's name"},
        {{.worktree = "*"}, "worktree's name"},
        {{.branch = "b"}, "goes with"},
        {{.unlisted = "allow"}, "\"ask\" or \"deny\""},
    };
    struct error err;
    CLEANUP(family_free) struct family *family = family_new(NULL);
    for (size_t i = 0; i < COUNT(cases); i++)
        FAILS(family_mint(family, "web", cases[i].wish, &err), ERR_USAGE, cases[i].words);
    FAILS(family_mint(family, "system", (struct wish){0}, &err), ERR_USAGE, "server's own");
}

TEST(a_comparison_past_the_budget_is_refused)
{
    struct error err;
    CLEANUP(string_free) char *tail = repeated("?", 40);
    CLEANUP(string_free) char *wide = xasprintf("delegate:*,write:*a%s,write:*b%s", tail, tail);
    CLEANUP(string_free) char *narrow = xasprintf("write:x*a%s", tail);
    CLEANUP(family_free) struct family *family = family_new(NULL);
    SUCCEEDS(family_mint(family, "lead", (struct wish){.preset = "none", .allow = wide}, &err));
    FAILS(family_mint(family, "web", (struct wish){.preset = "none", .allow = narrow}, &err),
          ERR_TOO_LARGE, "simpler patterns");
}

TEST(granting_keeps_the_same_bounds)
{
    struct error err;
    CLEANUP(family_free) struct family *family = family_new(NULL);
    family_add(family, "lead", (struct wish){.allow = "net:*.example.com"});
    struct mint_bounds bounds = {family->policy, &family->chain, "web", FAMILY_HOME, NULL};
    CLEANUP(strings_done) struct strings inside = list_of("net:a.example.com");
    CLEANUP(strings_done) struct strings outside = list_of("net:example.org");
    CLEANUP(rights_done) struct rights current = {.unlisted_ask = true};
    CLEANUP(rights_done) struct rights extended = {0};
    SUCCEEDS(rights_add(&current, EFFECT_DENY, "exec:rm *", &err));
    FAILS(mint_extend(&bounds, &current, &outside, &extended, &err), ERR_DENIED, "example.org");
    SUCCEEDS(mint_extend(&bounds, &current, &inside, &extended, &err));
    assert_int_equal(extended.count, 2);
    assert_true(extended.unlisted_ask);
}

TEST(owned_paths_overlap_with_an_example)
{
    static const char *const cases[][3] = {
        {"src/api/**", "src/web/**", NULL},    {"src/api", "src/api2", NULL},
        {"src/**", "src/api/**", "src/api/x"}, {"docs,src/a.c", "lib,src", "src/a.c"},
        {"src/*.c", "src/*.h", NULL},          {"src/a*", "src/*b", "src/ab"},
        {"**/*.md", "src", "src/.md"},         {"**", "README", "README"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        CLEANUP(strings_done) struct strings own = list_of(cases[i][0]);
        CLEANUP(strings_done) struct strings other = list_of(cases[i][1]);
        expect_text(mint_own_overlap(&own, &other), cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(presets_are_written_in_normal_form),
        cmocka_unit_test(the_presets),
        cmocka_unit_test(a_worktree_and_owned_paths_replace_the_presets),
        cmocka_unit_test(a_reader_can_hand_out_a_worktree),
        cmocka_unit_test(only_read_also_narrows_writing),
        cmocka_unit_test(a_preset_is_cut_down_to_fit),
        cmocka_unit_test(named_rights_must_fit),
        cmocka_unit_test(only_admin_gets_admin_rights_and_not_by_name_alone),
        cmocka_unit_test(delegation_needs_the_right_and_has_a_depth),
        cmocka_unit_test(wrong_options_are_usage_errors),
        cmocka_unit_test(a_comparison_past_the_budget_is_refused),
        cmocka_unit_test(granting_keeps_the_same_bounds),
        cmocka_unit_test(owned_paths_overlap_with_an_example),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
