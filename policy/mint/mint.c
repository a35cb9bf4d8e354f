#include "policy/mint/mint.h"

#include <string.h>

#include "base/alloc.h"
#include "policy/document/rulebook.h"
#include "policy/mint/ceiling.h"
#include "policy/pattern/compare.h"
#include "policy/pattern/glob.h"
#include "policy/pattern/name.h"
#include "policy/pattern/pattern.h"
#include "policy/rules/preset.h"

/* The options as rights. */
struct wishes {
    struct rights preset; /* cut down to fit */
    struct rights only;   /* replace the preset's for their actions, and must fit */
    struct rights named;  /* must fit */
    struct strings own;
};

static void wishes_done(struct wishes *wishes)
{
    rights_done(&wishes->preset);
    rights_done(&wishes->only);
    rights_done(&wishes->named);
    strings_done(&wishes->own);
}

static bool names_action(const struct rights *rights, enum action action)
{
    for (size_t i = 0; i < rights->count; i++)
        if (rights->items[i].action == action)
            return true;
    return false;
}

static int add_allow(struct rights *rights, const char *action, const char *pattern,
                     struct error *err)
{
    CLEANUP(string_free) char *text = xconcat(action, ":", pattern);
    return rights_add(rights, EFFECT_ALLOW, text, err);
}

static int wish_worktree(const struct mint_options *options, struct wishes *wishes,
                         struct error *err)
{
    if (!options->worktree && options->branch)
        return error_set(err, ERR_USAGE,
                         "\"branch\" goes with \"worktree\"; for a branch alone, "
                         "use --only branch:NAME");
    if (!options->worktree)
        return 0;
    if (name_check_worktree(options->worktree, err) < 0 ||
        add_allow(&wishes->only, "worktree", options->worktree, err) < 0)
        return -1;
    if (!options->branch && strcmp(options->worktree, ".") == 0)
        return 0;

    CLEANUP(string_free)
    char *branch =
        options->branch ? glob_escape(options->branch) : xconcat("writ/", options->worktree);
    /* A preset that publishes nothing has no use for the branch, so lacking it is no refusal. */
    bool publishes = preset_publishes(options->preset);
    return add_allow(publishes ? &wishes->only : &wishes->preset, "branch", branch, err);
}

static void wish_defaults(const struct mint_options *options, struct wishes *wishes)
{
    for (size_t i = 0; options->project && i < options->project->count; i++) {
        const struct right *right = &options->project->items[i];
        if (right->effect == EFFECT_DENY)
            rights_put(&wishes->named, right);
        else if (preset_takes_default(options->preset, right->action))
            rights_put(&wishes->preset, right);
    }
}

static int wish_named(const struct mint_options *options, struct wishes *wishes, struct error *err)
{
    if (rights_add_all(&wishes->only, EFFECT_ALLOW, &options->only, err) < 0 ||
        rights_add_all(&wishes->named, EFFECT_ALLOW, &options->allow, err) < 0 ||
        rights_add_all(&wishes->named, EFFECT_ASK, &options->ask, err) < 0 ||
        rights_add_all(&wishes->named, EFFECT_DENY, &options->deny, err) < 0 ||
        rights_check_count(options->own.count, err) < 0 ||
        pattern_normalize_owned(&options->own, &wishes->own, err) < 0)
        return -1;
    for (size_t i = 0; i < wishes->own.count; i++)
        if (add_allow(&wishes->only, "commit", wishes->own.items[i], err) < 0)
            return -1;
    return wish_worktree(options, wishes, err);
}

static int read_options(const struct mint_options *options, struct wishes *wishes,
                        struct error *err)
{
    if (preset_add(options->preset, &wishes->preset, err) < 0 ||
        wish_named(options, wishes, err) < 0)
        return -1;
    wish_defaults(options, wishes);
    return 0;
}

static struct ceiling ceiling_of(const struct mint_bounds *bounds)
{
    struct ceiling ceiling = ceiling_make(bounds->policy, bounds->home);
    ceiling.layers.repo = bounds->repo;
    if (bounds->parent)
        ceiling_add_chain(&ceiling, bounds->parent);
    layers_add_policy(&ceiling.layers, bounds->actor);
    return ceiling;
}

static int add_named(struct ceiling *ceiling, const struct rights *named, struct rights *out,
                     struct error *err)
{
    for (size_t i = 0; i < named->count; i++) {
        const struct right *right = &named->items[i];
        if (pattern_is_set(right->pattern) &&
            sets_check_use(policy_sets(ceiling->layers.policy), right, err) < 0)
            return -1;
        if (right->effect != EFFECT_DENY && ceiling_require(ceiling, right, err) < 0)
            return -1;
        rights_put(out, right);
    }
    return rights_check_count(out->count, err);
}

/* Writing implies reading, so the preset may write no more than `--only read:` names. */
static int cut_to_readable(const struct mint_bounds *bounds, const struct rights *only,
                           const struct right *write, struct rights *out, struct error *err)
{
    CLEANUP(rights_done) struct rights writable = {0};
    for (size_t i = 0; i < only->count; i++)
        if (only->items[i].action == ACTION_READ)
            rights_put(&writable, &(struct right){.effect = EFFECT_ALLOW,
                                                  .action = ACTION_WRITE,
                                                  .pattern = only->items[i].pattern});
    CLEANUP(ceiling_done) struct ceiling ceiling = ceiling_make(bounds->policy, bounds->home);
    layers_add_link(&ceiling.layers, &(struct chain_link){"", bounds->actor, &writable}, false);
    return ceiling_cut(&ceiling, write, out, err);
}

static int add_preset(const struct mint_bounds *bounds, struct ceiling *ceiling,
                      const struct wishes *wishes, struct rights *out, struct error *err)
{
    for (size_t i = 0; i < wishes->preset.count; i++) {
        const struct right *right = &wishes->preset.items[i];
        if (names_action(&wishes->only, right->action))
            continue;
        bool is_read_named =
            right->action == ACTION_WRITE && names_action(&wishes->only, ACTION_READ);
        CLEANUP(rights_done) struct rights readable = {0};
        if (is_read_named ? cut_to_readable(bounds, &wishes->only, right, &readable, err) < 0
                          : ceiling_cut(ceiling, right, out, err) < 0)
            return -1;
        for (size_t j = 0; j < readable.count; j++)
            if (ceiling_cut(ceiling, &readable.items[j], out, err) < 0)
                return -1;
    }
    return 0;
}

/* Sets count as overlapping. */
static bool holds_back_allow(struct ceiling *ceiling, const struct right *ask,
                             const struct rights *rights)
{
    struct comparison comparison = {ask->action, ceiling->home, &ceiling->budget};
    for (const struct right *own = rights->items; own < rights->items + rights->count; own++) {
        CLEANUP(buf_done) struct buf example = {0};
        bool related =
            action_equals(ask->action, ask->application, own->action, own->application) ||
            (action_is_file_access(ask->action) && action_is_file_access(own->action));
        if (own->effect == EFFECT_ALLOW && related &&
            (pattern_is_set(ask->pattern) || pattern_is_set(own->pattern) ||
             compare_overlap(&comparison, ask->pattern, own->pattern, &example) != FINDING_NONE))
            return true;
    }
    return false;
}

/* An ask also restricts, and that must outlast --only and any cutting. The layers above still bind.
 */
static int keep_default_asks(const struct rights *project, struct ceiling *ceiling,
                             struct rights *minted, struct error *err)
{
    for (size_t i = 0; project && i < project->count; i++)
        if (project->items[i].effect == EFFECT_ASK &&
            holds_back_allow(ceiling, &project->items[i], minted))
            rights_put(minted, &project->items[i]);
    return rights_check_count(minted->count, err);
}

static int check_parent(const struct mint_bounds *bounds, const struct rights *project,
                        struct error *err)
{
    if (!bounds->parent || bounds->parent->count == 0)
        return 0;
    if (bounds->parent->count > CHAIN_MAX_ANCESTORS)
        return error_set(err, ERR_TOO_LARGE,
                         "delegation goes at most %d deep; mint from a token nearer the root",
                         CHAIN_MAX_ANCESTORS);
    struct chain parent = *bounds->parent;
    parent.repo = bounds->repo; /* a parent that has none delegates in its child's */
    parent.project = project;
    return chain_require(&parent, bounds->policy, ACTION_DELEGATE, bounds->actor, err);
}

int mint_expand(const struct mint_bounds *bounds, const struct mint_options *options,
                struct rights *rights, struct strings *own, struct error *err)
{
    CLEANUP(wishes_done) struct wishes wishes = {0};
    CLEANUP(rights_done) struct rights minted = {.delegate_only = options->delegate_only};
    if (name_check_actor(bounds->actor, err) < 0 || read_options(options, &wishes, err) < 0 ||
        rights_set_unlisted(&minted, options->unlisted, err) < 0 ||
        check_parent(bounds, options->project, err) < 0)
        return -1;
    minted.unlisted_ask |= !options->unlisted && wishes.preset.unlisted_ask;

    CLEANUP(ceiling_done) struct ceiling ceiling = ceiling_of(bounds);
    if (add_preset(bounds, &ceiling, &wishes, &minted, err) < 0 ||
        add_named(&ceiling, &wishes.only, &minted, err) < 0 ||
        add_named(&ceiling, &wishes.named, &minted, err) < 0 ||
        keep_default_asks(options->project, &ceiling, &minted, err) < 0)
        return -1;
    *rights = minted;
    minted = (struct rights){0};
    strings_add_all(own, &wishes.own);
    return 0;
}

int mint_extend(const struct mint_bounds *bounds, const struct rights *current,
                const struct strings *allow, struct rights *out, struct error *err)
{
    CLEANUP(rights_done) struct rights named = {0};
    if (rights_add_all(&named, EFFECT_ALLOW, allow, err) < 0)
        return -1;

    CLEANUP(ceiling_done) struct ceiling ceiling = ceiling_of(bounds);
    CLEANUP(rights_done) struct rights extended = {0};
    rights_copy(&extended, current);
    if (add_named(&ceiling, &named, &extended, err) < 0)
        return -1;
    *out = extended;
    extended = (struct rights){0};
    return 0;
}

void mint_named_rights(const struct mint_options *options, struct rights *out)
{
    struct error faulty;
    CLEANUP(wishes_done) struct wishes wishes = {0};
    if (wish_named(options, &wishes, &faulty) < 0)
        return;
    for (size_t i = 0; i < wishes.only.count; i++)
        rights_put(out, &wishes.only.items[i]);
    for (size_t i = 0; i < wishes.named.count; i++)
        if (wishes.named.items[i].effect != EFFECT_DENY)
            rights_put(out, &wishes.named.items[i]);
}

int mint_require_fit(const struct mint_bounds *bounds, const struct right *right, struct error *err)
{
    struct right borrowed = *right;
    CLEANUP(ceiling_done) struct ceiling ceiling = ceiling_of(bounds);
    CLEANUP(rights_done) struct rights unused = {0};
    return add_named(&ceiling, &(struct rights){.items = &borrowed, .count = 1}, &unused, err);
}

char *mint_own_overlap(const struct strings *own, const struct strings *other)
{
    size_t budget = COMPARE_BUDGET;
    struct comparison comparison = {.action = ACTION_COMMIT, .budget = &budget};
    CLEANUP(buf_done) struct buf example = {0};
    for (size_t i = 0; i < own->count; i++) {
        for (size_t j = 0; j < other->count; j++) {
            enum finding finding =
                compare_overlap(&comparison, own->items[i], other->items[j], &example);
            if (finding != FINDING_NONE)
                return finding == FINDING_EXAMPLE ? buf_take(&example) : xstrdup(other->items[j]);
        }
    }
    return NULL;
}
