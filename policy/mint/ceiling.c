#include "policy/mint/ceiling.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "policy/document/rulebook.h"
#include "policy/pattern/compare.h"
#include "policy/pattern/match.h"
#include "policy/pattern/pattern.h"

/* A token's requests have no attributes, so no `when` is ever true for it. */
static bool gives_something(const struct rule *rule)
{
    return rule->effect != EFFECT_DENY && !rule->when;
}

struct ceiling ceiling_make(const struct policy *policy, const char *home)
{
    return (struct ceiling){{.policy = policy, .wanted = gives_something, .fills_later = true},
                            home,
                            .budget = COMPARE_BUDGET};
}

void ceiling_add_chain(struct ceiling *ceiling, const struct chain *chain)
{
    ceiling->chain = chain;
    for (size_t i = 0; i < chain->count; i++)
        *APPEND(ceiling->layers.items, ceiling->layers.count) =
            layer_of_link(&chain->links[i], false);
    for (size_t i = 0; i < chain->count; i++)
        layers_add_policy(&ceiling->layers, chain->links[i].actor);
}

/* The rights of the layer's token, or NULL if it is not of the chain. */
static const struct rights *rights_at(const struct ceiling *ceiling, size_t index)
{
    const struct chain *chain = ceiling->chain;
    return chain && index < chain->count ? chain->links[index].rights : NULL;
}

_Static_assert(3 * (CHAIN_MAX_ANCESTORS + 2) <= 64,
               "each token and its two policy layers have a bit");

static const struct layer *layer_at(struct ceiling *ceiling, size_t index)
{
    const struct layer *layer = &ceiling->layers.items[index];
    if (ceiling->filled >> index & 1)
        return layer;
    ceiling->filled |= UINT64_C(1) << index;
    if (rights_at(ceiling, index))
        layers_fill_token(&ceiling->layers, index, rights_at(ceiling, index));
    else if (!layer->token)
        layers_fill_policy(&ceiling->layers, index);
    return layer;
}

static bool gives_action(const struct rule *rule, const struct right *right)
{
    if (rule->repos)
        return false; /* an ask that may be for another repository */
    return action_equals(rule->action, rule->application, right->action, right->application) ||
           (rule->action == ACTION_WRITE && rule->effect == EFFECT_ALLOW &&
            right->action == ACTION_READ);
}

/* `pattern` is of an allow for the right's action. Either may be a set. */
static bool plainly_gives(const char *pattern, const struct right *right)
{
    if (pattern_is_set(right->pattern))
        return strcmp(pattern, match_everything(right->action)) == 0 ||
               (right->effect == EFFECT_ALLOW && strcmp(pattern, right->pattern) == 0);
    return !pattern_is_set(pattern) &&
           compare_plainly_covers(right->action, pattern, right->pattern);
}

static bool token_plainly_gives(const struct rights *rights, const struct right *right, size_t *at)
{
    /* The very same allow is the likeliest, and a chain's tokens tend to have theirs in one order.
     */
    for (size_t i = 0; i < rights->count && right->effect == EFFECT_ALLOW; i++, ++*at) {
        *at = *at < rights->count ? *at : 0;
        const struct right *same = &rights->items[*at];
        if (same->action == right->action && same->effect == right->effect &&
            same->pattern[0] == right->pattern[0] && strcmp(same->pattern, right->pattern) == 0)
            return true;
    }
    for (size_t i = 0; i < rights->count; i++) {
        const struct right *held = &rights->items[i];
        if (held->action == right->action && held->effect == EFFECT_ALLOW &&
            plainly_gives(held->pattern, right))
            return true;
    }
    return false;
}

struct wanted_right {
    const struct layers *layers;
    const struct right *right;
};

static bool rule_plainly_gives(const void *context, const struct rule *allow)
{
    const struct wanted_right *wanted = context;
    return wanted->layers->wanted(allow) &&
           repos_test(allow->repos, wanted->layers->repo) == TRUTH_TRUE &&
           plainly_gives(allow->pattern, wanted->right);
}

/*
 * Nearly every right of a mint is its parent's, or lies under a rule that allows all of its kind.
 * False only means that it takes a search to tell.
 */
static bool plainly_fits(struct ceiling *ceiling, size_t index, const struct right *right)
{
    if (right->action == ACTION_APPLICATION)
        return false;
    if (rights_at(ceiling, index))
        return token_plainly_gives(rights_at(ceiling, index), right, &ceiling->same_at);
    const struct layers *layers = &ceiling->layers;
    return !layers->items[index].token &&
           rulebook_plainly_allows(layers_rulebook(layers, index), layers->items[index].actor,
                                   right, rule_plainly_gives,
                                   &(struct wanted_right){layers, right});
}

/* Looks for something that the right, which may name a set, gives beyond the patterns. */
static enum finding exceeds(struct ceiling *ceiling, const struct right *right,
                            const char *const *patterns, size_t count, struct buf *example)
{
    struct comparison comparison = {right->action, ceiling->home, &ceiling->budget};
    struct resolved resolved = sets_resolve(policy_sets(ceiling->layers.policy), right);
    enum finding finding = FINDING_NONE;
    for (size_t i = 0, next = 0; i < resolved.count && finding == FINDING_NONE; i++) {
        /* Where the patterns hold the same set, they hold its very strings, and in this order. */
        const char *member = resolved_rule(&resolved, i).pattern;
        while (next < count && patterns[next] != member)
            next++;
        if (next == count)
            finding = compare_excess(&comparison, member, patterns, count, example);
    }
    if (finding == FINDING_UNKNOWN)
        ceiling->budget = 0;
    return finding;
}

static enum finding exceeds_layer(struct ceiling *ceiling, const struct right *right,
                                  const struct layer *layer, struct buf *example)
{
    if (right->effect == EFFECT_ASK && layer->unlisted_ask)
        return FINDING_NONE;
    const char **patterns = NULL;
    size_t count = 0;
    for (size_t i = 0; i < layer->rule_count; i++)
        if (layer->rules[i].effect >= right->effect && gives_action(&layer->rules[i], right))
            *APPEND(patterns, count) = layer->rules[i].pattern;
    enum finding finding = exceeds(ceiling, right, patterns, count, example);
    free(patterns);
    return finding;
}

static int too_intricate(const struct right *right, struct error *err)
{
    return error_set(err, ERR_TOO_LARGE,
                     "comparing %s:%.200s with the rights above it takes more than the limit of "
                     "%d steps; use fewer or simpler patterns",
                     action_name(right->action, right->application), right->pattern,
                     COMPARE_BUDGET);
}

static int refuse(const struct right *right, const struct layer *layer, const char *example,
                  struct error *err)
{
    const char *action = action_name(right->action, right->application);
    if (layer->token)
        return error_set(err, ERR_DENIED,
                         "refused: %s:%.200s is more than token %s (%s) can pass on\n"
                         "  for example, it would add %s \"%.200s\"; name something narrower, or "
                         "ask for it to be granted to that token first (writ token grant)",
                         action, right->pattern, layer->token, layer->actor, action, example);
    if (layer->managed)
        return error_set(err, ERR_DENIED,
                         "refused: %s:%.200s is more than the managed policy allows to %s\n"
                         "  for example, it would add %s \"%.200s\"; name something narrower, or "
                         "ask the server's operator (writ policy show --managed)",
                         action, right->pattern, layer->actor, action, example);
    return error_set(err, ERR_DENIED,
                     "refused: %s:%.200s is more than policy version %" PRId64 " allows to %s\n"
                     "  for example, it would add %s \"%.200s\"; name something narrower, or ask "
                     "an admin to change the policy (writ policy show)",
                     action, right->pattern, layer->policy_version, layer->actor, action, example);
}

int ceiling_require(struct ceiling *ceiling, const struct right *right, struct error *err)
{
    for (size_t i = 0; i < ceiling->layers.count; i++) {
        if (plainly_fits(ceiling, i, right))
            continue;
        CLEANUP(buf_done) struct buf example = {0};
        enum finding finding = exceeds_layer(ceiling, right, layer_at(ceiling, i), &example);
        if (finding == FINDING_EXAMPLE)
            return refuse(right, &ceiling->layers.items[i], buf_text(&example), err);
        if (finding != FINDING_NONE)
            return too_intricate(right, err);
    }
    return 0;
}

static bool fits_layer(struct ceiling *ceiling, const struct right *right,
                       const struct layer *layer)
{
    CLEANUP(buf_done) struct buf unused = {0};
    return exceeds_layer(ceiling, right, layer, &unused) == FINDING_NONE;
}

/* Rights are only read here, and rights_put copies what it keeps. */
static struct right with_pattern(const struct right *right, enum effect effect, const char *pattern)
{
    return (struct right){effect, right->action, right->application, (char *)pattern};
}

/* Takes one of the layer's patterns or sets in place of the right, if it lies inside the right. */
static bool take_piece(struct ceiling *ceiling, const struct right *right,
                       const struct layer *layer, const struct right *piece, struct rights *out)
{
    CLEANUP(buf_done) struct buf unused = {0};
    if (exceeds(ceiling, piece, &(const char *){right->pattern}, 1, &unused) != FINDING_NONE)
        return false;
    /* An ask within the layer's allows needs no copy: the layer itself asks at each decision. */
    struct right as_allow = with_pattern(piece, EFFECT_ALLOW, piece->pattern);
    if (piece->effect == right->effect || !fits_layer(ceiling, &as_allow, layer))
        rights_put(out, piece);
    return true;
}

static void take_pieces(struct ceiling *ceiling, const struct right *right,
                        const struct layer *layer, struct rights *out)
{
    bool relative =
        action_syntax(right->action) == SYNTAX_PATH && match_space(right->pattern) == PATH_RELATIVE;
    const char *set = NULL;
    bool set_taken = false;
    for (size_t i = 0; i < layer->rule_count && out->count <= RIGHTS_MAX && ceiling->budget; i++) {
        const struct rule *rule = &layer->rules[i];
        if (!gives_action(rule, right))
            continue;
        enum effect effect = rule->effect < right->effect ? rule->effect : right->effect;
        /* A token's sets are the policy's, so it cannot name one of the managed policy's own. */
        if (rule->set != set) {
            set = rule->set;
            struct right whole = with_pattern(right, effect, set);
            set_taken = set && (!layer->managed || rule_asks_unlisted(rule)) &&
                        take_piece(ceiling, right, layer, &whole, out);
        }
        struct right piece =
            with_pattern(right, effect, rule->pattern + (relative && match_floats(rule->pattern)));
        if (!set_taken)
            take_piece(ceiling, right, layer, &piece, out);
    }
}

static void cut_to_layer(struct ceiling *ceiling, const struct right *right,
                         const struct layer *layer, struct rights *out)
{
    if (fits_layer(ceiling, right, layer)) {
        rights_put(out, right);
    } else if (pattern_is_set(right->pattern)) {
        struct resolved set = sets_resolve(policy_sets(ceiling->layers.policy), right);
        for (size_t i = 0; i < set.count && out->count <= RIGHTS_MAX && ceiling->budget; i++) {
            struct right member =
                with_pattern(right, right->effect, resolved_rule(&set, i).pattern);
            cut_to_layer(ceiling, &member, layer, out);
        }
    } else {
        take_pieces(ceiling, right, layer, out);
    }
}

int ceiling_cut(struct ceiling *ceiling, const struct right *right, struct rights *out,
                struct error *err)
{
    size_t first = 0;
    while (first < ceiling->layers.count && plainly_fits(ceiling, first, right))
        first++;
    if (first == ceiling->layers.count) {
        rights_put(out, right);
        return 0;
    }
    CLEANUP(rights_done) struct rights kept = {0};
    rights_put(&kept, right);
    for (size_t i = first; i < ceiling->layers.count; i++) {
        if (kept.count == 1 && plainly_fits(ceiling, i, kept.items))
            continue;
        const struct layer *layer = layer_at(ceiling, i);
        CLEANUP(rights_done) struct rights pieces = {0};
        for (size_t j = 0; j < kept.count; j++)
            cut_to_layer(ceiling, &kept.items[j], layer, &pieces);
        if (ceiling->budget == 0)
            return too_intricate(right, err);
        /* A token cannot hold a large policy, which bounds it at each decision in any case. */
        if (!layer->token && pieces.count > CEILING_MAX_PIECES && pieces.count > kept.count)
            continue;
        if (rights_check_count(pieces.count, err) < 0)
            return -1;
        rights_done(&kept);
        rights_copy(&kept, &pieces);
    }
    /* A piece may be a member of a set, which no check has held to this action. */
    for (size_t i = 0; i < kept.count; i++)
        if (rights_add_checked(out, &kept.items[i], err) < 0)
            return -1;
    return 0;
}

void ceiling_done(struct ceiling *ceiling)
{
    layers_done(&ceiling->layers);
}
