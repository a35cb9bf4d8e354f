/* The executor's walk and the server's decisions read the same rules in the same way. */
#include "base/path.h"
#include "policy/decide/path_rules.h"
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
        cmocka_unit_test(many_double_stars_keep_few_threads),
        cmocka_unit_test(a_rule_is_kept_once_for_each_role_and_layer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
