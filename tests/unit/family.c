#include "tests/unit/family.h"

#include "base/text.h"

struct family *family_new(const char *policy)
{
    struct family *family = xcalloc(1, sizeof(*family));
    family->chain.home = FAMILY_HOME;
    family_set_policy(family, policy);
    return family;
}

void family_set_policy(struct family *family, const char *policy)
{
    struct error err;
    policy_free(&family->policy);
    CLEANUP(json_free) json_t *document = policy ? json_of(policy) : NULL;
    if (document)
        SUCCEEDS(policy_from_json(document, &family->policy, &err));
    else
        family->policy = policy_default();
}

static struct mint_options options_of(struct wish wish)
{
    return (struct mint_options){
        wish.preset,        list_of(wish.allow),
        list_of(wish.only), list_of(wish.ask),
        list_of(wish.deny), list_of(wish.own),
        wish.worktree,      wish.branch,
        wish.unlisted,      .delegate_only = wish.delegate_only,
    };
}

static void options_done(struct mint_options *options)
{
    strings_done(&options->allow);
    strings_done(&options->only);
    strings_done(&options->ask);
    strings_done(&options->deny);
    strings_done(&options->own);
}

static void push(struct family *family, const char *actor, struct rights rights)
{
    struct chain *chain = &family->chain;
    family->rights[chain->count] = rights;
    memmove(chain->links + 1, chain->links, chain->count * sizeof(*chain->links));
    chain->links[0] = (struct chain_link){actor, actor, &family->rights[chain->count]};
    chain->count++;
}

int family_mint(struct family *family, const char *actor, struct wish wish, struct error *err)
{
    struct mint_bounds bounds = {family->policy, &family->chain, actor, family->chain.home,
                                 family->chain.repo};
    CLEANUP(options_done) struct mint_options options = options_of(wish);
    CLEANUP(strings_done) struct strings own = {0};
    struct rights rights = {0};
    if (mint_expand(&bounds, &options, &rights, &own, err) < 0)
        return -1;
    push(family, actor, rights);
    return 0;
}

void family_add(struct family *family, const char *actor, struct wish wish)
{
    struct error err;
    CLEANUP(options_done) struct mint_options options = options_of(wish);
    struct rights rights = {.delegate_only = wish.delegate_only};
    SUCCEEDS(rights_add_all(&rights, EFFECT_ALLOW, &options.allow, &err));
    SUCCEEDS(rights_add_all(&rights, EFFECT_ASK, &options.ask, &err));
    SUCCEEDS(rights_add_all(&rights, EFFECT_DENY, &options.deny, &err));
    SUCCEEDS(rights_set_unlisted(&rights, wish.unlisted, &err));
    push(family, actor, rights);
}

static void check_grant(const struct family *family, const struct request *request,
                        const struct decision *expected)
{
    struct error err;
    CLEANUP(json_free) json_t *value = grant_to_json(&family->chain, family->policy);
    CLEANUP(grant_free) struct grant *grant = NULL;
    SUCCEEDS(grant_from_json(value, &grant, &err));
    struct decision decision;
    grant_decide(grant, request, &decision);
    assert_int_equal(grant_effect(grant, request), decision.effect);
    if (request->action == ACTION_EXEC || request->action > ACTION_DELEGATE ||
        request->action == ACTION_TOOL) {
        assert_int_equal(decision.effect, EFFECT_DENY);
        return;
    }
    assert_string_equal(decision.reason, expected->reason);
    assert_string_equal(decision.rule, expected->rule);
    assert_int_equal(decision.effect, expected->effect);
}

struct decision family_decide(const struct family *family, const char *right)
{
    struct error err;
    size_t action_len = strcspn(right, ":");
    CLEANUP(string_free) char *action = xstrndup(right, action_len);
    CLEANUP(request_done) struct request request = {0};
    SUCCEEDS(request_parse(action, right + action_len + 1,
                           &(struct anchors){FAMILY_ROOT, family->chain.home}, &request, &err));
    struct decision decision;
    chain_decide(&family->chain, family->policy, &request, &decision);
    check_grant(family, &request, &decision);
    return decision;
}

void family_expect(const struct family *family, const char *right, enum effect effect)
{
    struct decision decision = family_decide(family, right);
    CHECK(decision.effect == effect, "%.300s: expected %s, but %s", right, effect_name(effect),
          decision.reason);
    CHECK(effect == EFFECT_ALLOW || strstr(decision.reason, "; "), "no way forward in: %s",
          decision.reason);
}

char *family_list(const struct family *family, enum effect effect, const char *action)
{
    CLEANUP(strings_done) struct strings all = {0};
    CLEANUP(strings_done) struct strings resources = {0};
    CLEANUP(string_free) char *prefix = xasprintf("%s:", action);
    rights_list(family->chain.links[0].rights, effect, &all);
    for (size_t i = 0; i < all.count; i++)
        if (text_starts_with(all.items[i], prefix))
            strings_add(&resources, all.items[i] + strlen(prefix));
    return strings_join(&resources, ",");
}

void family_free(struct family **family)
{
    for (size_t i = 0; i < (*family)->chain.count; i++)
        rights_done(&(*family)->rights[i]);
    policy_free(&(*family)->policy);
    free(TAKE(*family));
}
