/* The executor's walk and the server's decisions read the same rules in the same way. */
#include "base/path.h"
#include "policy/decide/path_cursor.h"
#include "tests/unit/family.h"

#define ROUNDS 1500
#define PATHS_A_ROUND 30

static const char *const names[] = {"a", "b", "ab", ".env", "repo", "x.c"};

static void add_right(struct dice *dice, struct buf *list)
{
    static const char *const actions[] = {"read", "write"};
    static const char *const starts[] = {"", "", "~/", "/", "/home/me/", "/home/me/repo/"};
    static const char *const segments[] = {"a", "b", "*", "**", "a*", "?", ".env", "*.c", "repo"};
    buf_printf(list, "%s%s:%s", list->len ? "," : "", PICK(dice, actions), PICK(dice, starts));
    for (size_t left = 1 + dice_roll(dice, 3); left > 0; left--)
        buf_printf(list, "%s%s", PICK(dice, segments), left > 1 ? "/" : "");
}

static struct grant *random_grant(struct dice *dice)
{
    CLEANUP(family_free) struct family *family = family_new(NULL);
    for (size_t depth = 1 + dice_roll(dice, 2); depth > 0; depth--) {
        CLEANUP(buf_done) struct buf allow = {0};
        CLEANUP(buf_done) struct buf deny = {0};
        for (int i = 0; i < 6; i++)
            add_right(dice, &allow);
        add_right(dice, &deny);
        family_add(family, depth > 1 ? "lead" : "worker",
                   (struct wish){.allow = allow.data, .deny = deny.data});
    }
    struct error err;
    struct grant *grant = NULL;
    CLEANUP(json_free) json_t *value = grant_to_json(&family->chain, family->policy);
    SUCCEEDS(grant_from_json(value, &grant, &err));
    return grant;
}

static enum access decided_access(const struct grant *grant, const char *path)
{
    struct error refusal;
    if (grant_require(grant, ACTION_WRITE, path, FAMILY_ROOT, &refusal) == 0)
        return ACCESS_WRITE;
    return grant_require(grant, ACTION_READ, path, FAMILY_ROOT, &refusal) == 0 ? ACCESS_READ
                                                                               : ACCESS_NONE;
}

/* As a decision takes a file of which it knows only the name. */
static bool always(void *context, const char *path)
{
    (void)context;
    return path != NULL;
}

static bool never(void *context, const char *path)
{
    return !always(context, path);
}

static enum access walked_access(const struct cursor *cursor)
{
    enum access access = cursor_access(cursor);
    return access == ACCESS_WRITE && cursor_obeyed(cursor) ? ACCESS_READ : access;
}

/* Goes down a random path. Once the walk would stop looking, the access must no longer change. */
static void descend(struct dice *dice, const struct grant *grant, const struct path_rules *rules,
                    size_t seen[ACCESS_WRITE + 1])
{
    static const char *const starts[] = {FAMILY_ROOT, FAMILY_ROOT, FAMILY_HOME, "/"};
    CLEANUP(string_free) char *path = xstrdup(PICK(dice, starts));
    CLEANUP(cursor_done) struct cursor cursor = {0};
    cursor_start(rules, path, &cursor);

    bool settled = false;
    for (int depth = 0; depth < 4; depth++) {
        const char *name = PICK(dice, names);
        CLEANUP(strings_done) struct strings interesting = {0};
        settled |= cursor_names(&cursor, &interesting) && !strings_contain(&interesting, name);
        enum access above = walked_access(&cursor);
        bool may_rise = cursor_may_rise(&cursor);

        CLEANUP(string_free) char *parent = path;
        path = path_join(parent, name);
        cursor_descend(&cursor, name);
        cursor_settle(&cursor, &(struct path_facts){.in_dependency = never, .is_personal = always},
                      path);
        enum access access = walked_access(&cursor);
        CHECK(access == decided_access(grant, path), "the walk and the decision differ at %s",
              path);
        CHECK(!settled || access == above, "the walk would have missed %s", path);
        CHECK(may_rise || access <= above, "access rose unannounced at %s", path);
        seen[access]++;
    }
}

TEST(walks_agree_with_decisions)
{
    struct dice dice = dice_new();
    size_t seen[ACCESS_WRITE + 1] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        struct error err;
        CLEANUP(grant_free) struct grant *grant = random_grant(&dice);
        CLEANUP(path_rules_done) struct path_rules rules = {0};
        SUCCEEDS(path_rules_add_grant(&rules, grant, FAMILY_ROOT, FAMILY_HOME, NULL, false, &err));
        for (int i = 0; i < PATHS_A_ROUND; i++)
            descend(&dice, grant, &rules, seen);
    }
    for (size_t access = 0; access < COUNT(seen); access++)
        assert_true(seen[access] > ROUNDS);
}

/* Most rules are for names that no path has, so that some of a table's ranges are wide. */
static struct family *large_family(struct dice *dice)
{
    static const char *const effects[] = {"deny", "ask", "allow", "allow", "allow"};
    static const char *const places[] = {"", "a/", "**/", "~/", "/"};
    static const char *const hosts[] = {"a.test", "*.a.test", "b.a.test:443", "*.test:80", "*:22"};
    CLEANUP(buf_done) struct buf policy = {0};
    buf_add_text(&policy, "{'rules':[");
    for (size_t i = 0; i < RULE_TABLE_MIN_RULES + 50; i++) {
        CLEANUP(buf_done) struct buf right = {0};
        if (i < 24)
            add_right(dice, &right);
        else if (i < 28)
            buf_printf(&right, "net:%s", PICK(dice, hosts));
        else
            buf_printf(&right, "%s:%sa%zu%s", i % 2 ? "read" : "write", places[i / 70], i,
                       i % 3 ? "" : "*/b");
        char *pattern = strchr(right.data, ':');
        *pattern++ = '\0';
        buf_printf(&policy, "%s{'effect':'%s','actor':'*','action':'%s','resource':'%s'}",
                   i ? "," : "",
                   i < 28  ? PICK(dice, effects)
                   : i % 2 ? "deny"
                           : "allow",
                   right.data, pattern);
    }
    buf_add_text(&policy, "]}");
    struct family *family = family_new(policy.data);
    family_add(family, "worker", (struct wish){.allow = "write:/**,net:*"});
    return family;
}

static void expect_same_decision(const struct grant *plain, const struct grant *tabled,
                                 enum action action, const char *resource)
{
    struct error err;
    struct decision expected;
    struct decision decision;
    CLEANUP(request_done) struct request request = {0};
    SUCCEEDS(request_make(action, resource, &(struct anchors){FAMILY_ROOT, FAMILY_HOME}, &request,
                          &err));
    grant_decide(plain, &request, &expected);
    grant_decide(tabled, &request, &decision);
    assert_string_equal(decision.reason, expected.reason);
    assert_int_equal(decision.effect, expected.effect);
}

TEST(a_table_decides_and_walks_as_its_rules_do)
{
    static const char *const hosts[] = {"a.test", "a.test:80", "b.a.test:443", "c.b.a.test:22"};
    static const char *const starts[] = {FAMILY_ROOT, FAMILY_HOME, ""};
    static const char *const steps[] = {"a",    "b",    "ab",   ".env", "a31",
                                        "a33x", "a101", "a151", "a231"};
    struct dice dice = dice_new();
    size_t seen[ACCESS_WRITE + 1] = {0};
    for (int round = 0; round < 60; round++) {
        struct error err;
        CLEANUP(family_free) struct family *family = large_family(&dice);
        CLEANUP(json_free) json_t *whole = grant_to_json(&family->chain, family->policy);
        CLEANUP(json_free)
        json_t *sent = grant_to_json_with(&family->chain, family->policy, "none");
        CLEANUP(grant_free) struct grant *plain = NULL;
        CLEANUP(grant_free) struct grant *tabled = NULL;
        CLEANUP(path_rules_done) struct path_rules rules = {0};
        SUCCEEDS(grant_from_json(whole, &plain, &err));
        SUCCEEDS(grant_from_json(sent, &tabled, &err));
        assert_int_equal(tabled->table_count, 1);
        SUCCEEDS(path_rules_add_grant(&rules, tabled, FAMILY_ROOT, FAMILY_HOME, NULL, false, &err));
        for (size_t i = 0; i < COUNT(hosts); i++)
            expect_same_decision(plain, tabled, ACTION_NET, hosts[i]);

        for (int i = 0; i < PATHS_A_ROUND; i++) {
            descend(&dice, plain, &rules, seen);
            CLEANUP(buf_done) struct buf path = {0};
            buf_add_text(&path, PICK(&dice, starts));
            for (size_t left = 1 + dice_roll(&dice, 3); left > 0; left--)
                buf_printf(&path, "/%s", PICK(&dice, steps));
            expect_same_decision(plain, tabled, i % 2 ? ACTION_READ : ACTION_WRITE, path.data);
            CLEANUP(cursor_done) struct cursor cursor = {0};
            cursor_start(&rules, path.data, &cursor);
            CHECK(walked_access(&cursor) == decided_access(plain, path.data), "they differ at %s",
                  path.data);
        }

        /* Without the table that it has named, an executor gets no grant. */
        CLEANUP(json_free)
        json_t *bare = grant_to_json_with(&family->chain, family->policy, tabled->tables->key);
        struct grant *none = NULL;
        FAILS(grant_from_json(bare, &none, &err), ERR_USAGE, "is lost or damaged");
    }
    for (size_t access = 0; access < COUNT(seen); access++)
        assert_true(seen[access] > 60);
}

TEST(many_double_stars_keep_few_threads)
{
    CLEANUP(string_free) char *pattern = repeated("/**/a", 200);
    CLEANUP(string_free) char *path = repeated("/a", 199);
    CLEANUP(path_rules_done) struct path_rules rules = {0};
    path_rules_add(&rules, (struct path_rule){.role = ROLE_DENY_READ, .pattern = pattern});

    CLEANUP(cursor_done) struct cursor cursor = {0};
    cursor_start(&rules, path, &cursor);
    assert_in_range(cursor.thread_count, 1, 400);
    assert_int_equal(cursor_access(&cursor), ACCESS_WRITE);
    cursor_descend(&cursor, "a");
    assert_int_equal(cursor_access(&cursor), ACCESS_NONE);
}

TEST(a_rule_is_kept_once_for_each_role_and_layer)
{
    char path[] = "/a", other[] = "/a\xff";
    CLEANUP(path_rules_done) struct path_rules rules = {0};
    for (int round = 0; round < 2; round++) {
        int added = path_rules_add(
            &rules, (struct path_rule){ROLE_ALLOW_READ, .pattern = path, .layer = 1});
        added += path_rules_add(
            &rules, (struct path_rule){ROLE_ALLOW_READ, .pattern = path, .layer = 1ULL << 63});
        added += path_rules_add(&rules,
                                (struct path_rule){ROLE_ALLOW_WRITE, .pattern = path, .layer = 1});
        added += path_rules_add(&rules,
                                (struct path_rule){ROLE_ALLOW_READ, .pattern = other, .layer = 1});
        assert_int_equal(added, round == 0 ? 4 : 0);
        assert_int_equal(rules.count, 4);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(walks_agree_with_decisions),
        cmocka_unit_test(a_table_decides_and_walks_as_its_rules_do),
        cmocka_unit_test(many_double_stars_keep_few_threads),
        cmocka_unit_test(a_rule_is_kept_once_for_each_role_and_layer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
