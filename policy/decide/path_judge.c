#include "policy/decide/path_judge.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/path.h"
#include "policy/decide/devices.h"

#define OBEYED_BY_GIT "git on the host runs or obeys it"
#define REPOSITORY_SETTINGS "a repository's settings may hold a password"

/* What holds anywhere in a worktree, whatever the policy says. */
static const struct path_rule built_in[] = {
    {ROLE_DENY_WRITE, .pattern = "**/.git", .kind = DENY_OBEYED, .why = OBEYED_BY_GIT},
    {ROLE_DENY_READ, .pattern = "**/.git/config", .kind = DENY_PERSONAL, REPOSITORY_SETTINGS,
     .blanks = true},
    {ROLE_DENY_READ, .pattern = "**/.git/modules/**/config", .kind = DENY_PERSONAL,
     REPOSITORY_SETTINGS, .blanks = true},
    {ROLE_DENY_READ, .pattern = "**/" MOVED_ASIDE, .kind = DENY_PERSONAL,
     .why = "it is a denied file that Writ 0.1.0 moved aside"},
};

static void reserve(struct path_rules *rules, const char *path, const char *why)
{
    path_rules_add_at(rules, path, "", (struct path_rule){ROLE_RESERVED, .why = why});
}

static void add_own_rules(const struct path_bounds *bounds, struct path_rules *rules)
{
    static const char elsewhere[] = "it is in another worktree";
    for (const char *const *path = bounds->baseline; path && *path; path++)
        path_rules_add_at(rules, *path, "", (struct path_rule){.role = ROLE_BASELINE});
    reserve(rules, bounds->writ_home, "$WRIT_HOME holds the server's keys");
    reserve(rules, bounds->root, elsewhere);
    reserve(rules, bounds->repo, elsewhere);
    reserve(rules, bounds->siblings, elsewhere);
    for (const char *const *path = (const char *[]){"/run/writ", "/proc", DEVICES, NULL}; *path;
         path++)
        reserve(rules, *path, "a sandbox has its own");
    for (size_t i = 0; i < bounds->foreign->count; i++) {
        const char *path = bounds->foreign->items[i];
        if (!path_below(bounds->siblings, path))
            reserve(rules, path,
                    strcmp(path_name(path), ".git") ? elsewhere : "it is git's own, so use git");
    }
    for (size_t i = 0; i < bounds->hooks->count; i++)
        path_rules_add_at(
            rules, bounds->hooks->items[i], "",
            (struct path_rule){ROLE_DENY_WRITE, .kind = DENY_HOOKS, .why = OBEYED_BY_GIT});
    for (size_t i = 0; i < COUNT(built_in); i++)
        path_rules_add_at(rules, bounds->root, built_in[i].pattern, built_in[i]);
}

int path_judge_open(const struct grant *grant, const struct path_bounds *bounds,
                    struct path_judge *out, struct error *err)
{
    *out = (struct path_judge){.bounds = *bounds, .grant = grant};
    add_own_rules(bounds, &out->rules);
    return path_rules_add_grant(&out->rules, grant, bounds->root, bounds->home, bounds->toolchains,
                                bounds->omits_caches, err);
}

static void forget_cursors(struct path_judge *judge)
{
    cursor_done(&judge->at_root);
    cursor_done(&judge->at_directory);
    cursor_done(&judge->at_path);
    buf_done(&judge->directory);
}

bool path_judge_learn(struct path_judge *judge, const struct path_rules *carried)
{
    bool news = false;
    for (size_t i = 0; i < carried->count; i++)
        news |= path_rules_add(&judge->rules, carried->items[i]);
    if (news)
        forget_cursors(judge);
    return news;
}

void path_judge_inherit(struct path_judge *judge, const struct path_judge *earlier)
{
    for (size_t i = 0; i < earlier->rules.count; i++)
        if (earlier->rules.items[i].hops > 0)
            path_rules_add(&judge->rules, earlier->rules.items[i]);
    forget_cursors(judge);
}

/* The worktree is seen from its own root, and all else from "/", to which it is reserved. */
static void go_to(struct path_judge *judge, const char *path, struct cursor *out)
{
    const char *relative = path_below(judge->bounds.root, path);
    if (!relative) {
        cursor_done(out);
        cursor_start(&judge->rules, "/", out);
    } else {
        if (!judge->at_root.rules)
            cursor_start(&judge->rules, judge->bounds.root, &judge->at_root);
        cursor_copy(&judge->at_root, out);
    }
    cursor_descend(out, relative ? relative : path + 1);
}

static struct cursor *find(struct path_judge *judge, const char *path)
{
    const char *name = path_name(path);
    struct span directory = {path, (size_t)(name - path)};
    if (directory.len <= 1 || strcmp(path, judge->bounds.root) == 0) {
        go_to(judge, path, &judge->at_path);
        return &judge->at_path;
    }
    if (--directory.len != judge->directory.len ||
        memcmp(judge->directory.data, path, directory.len) != 0) {
        buf_truncate(&judge->directory, 0);
        buf_add(&judge->directory, path, directory.len);
        go_to(judge, judge->directory.data, &judge->at_directory);
    }
    cursor_step(&judge->at_directory, name, &judge->at_path);
    return &judge->at_path;
}

/* Where case is ignored, `.Claude` is `.claude`, so the denies of the small letters hold too. */
static void add_folded_denials(struct path_judge *judge, const char *path, struct cursor *cursor)
{
    const char *relative = path_below(judge->bounds.root, path);
    if (!relative)
        return;
    CLEANUP(string_free) char *folded = xstrdup(path);
    for (char *letter = folded + (relative - path); *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    CLEANUP(cursor_done) struct cursor other = {0};
    go_to(judge, folded, &other);
    const struct path_rule **ours[] = {&cursor->reserved,       &cursor->read_denial,
                                       &cursor->write_denial,   &cursor->personal_read,
                                       &cursor->personal_write, &cursor->obeyed,
                                       &cursor->hooks};
    const struct path_rule *theirs[] = {
        other.reserved,       other.read_denial, other.write_denial, other.personal_read,
        other.personal_write, other.obeyed,      other.hooks};
    for (size_t i = 0; i < COUNT(ours); i++)
        *ours[i] = *ours[i] ? *ours[i] : theirs[i];
}

static bool is_kept_as_device(const struct path_rule *rule, const char *path)
{
    return rule && rule->role == ROLE_RESERVED && strcmp(rule->pattern, DEVICES) == 0 &&
           device_is_hosts(path);
}

/* A device cannot be given for reading alone. */
static void release_device(const struct path_judge *judge, const char *path, struct cursor *cursor)
{
    struct cursor released = *cursor;
    released.reserved = NULL;
    if (cursor_access(&released) == ACCESS_WRITE && device_is_named(judge->grant, path))
        cursor->reserved = NULL;
}

const struct cursor *path_judge_look(struct path_judge *judge, const char *path)
{
    struct cursor *cursor = find(judge, path);
    if (judge->bounds.ignores_case)
        add_folded_denials(judge, path, cursor);
    if (is_kept_as_device(cursor->reserved, path))
        release_device(judge, path, cursor);
    cursor_settle(cursor, &judge->bounds.facts, path);
    return cursor;
}

const char *path_judge_spell(const struct path_judge *judge, const char *path)
{
    const char *relative = path_below(judge->bounds.root, path);
    return relative && relative[0] && relative[0] != '~' ? relative : path;
}

static bool gives(const struct cursor *cursor, enum action action)
{
    return cursor_access(cursor) >= (action == ACTION_READ ? ACCESS_READ : ACCESS_WRITE);
}

static bool is_beyond_grant(const struct path_rule *rule)
{
    return rule && (rule->why || rule->hops > 0);
}

/* The rule that refuses, if the grant cannot tell of it. */
static const struct path_rule *own_refusal(const struct cursor *cursor, enum action action)
{
    const struct path_rule *rules[] = {cursor->reserved, cursor->read_denial, cursor->write_denial,
                                       cursor_obeyed(cursor)};
    for (size_t i = 0; i < (action == ACTION_READ ? 2 : COUNT(rules)); i++)
        if (is_beyond_grant(rules[i]))
            return rules[i];
    return NULL;
}

/* The grant is told what the cursor has found out, so that the two agree. */
static bool make_request(const struct path_judge *judge, const struct cursor *cursor,
                         enum action action, const char *path, struct request *out)
{
    struct error too_long;
    struct anchors anchors = {judge->bounds.root, judge->bounds.home};
    if (request_make(action, path_judge_spell(judge, path), &anchors, out, &too_long) < 0)
        return false;
    out->not_personal = !cursor_is_personal(cursor);
    out->not_obeyed = !cursor->obeyed;
    return true;
}

static struct path_verdict verdict_at(const struct path_judge *judge, const struct cursor *cursor,
                                      enum action action, const char *path)
{
    if (gives(cursor, action))
        return action == ACTION_WRITE && cursor_obeyed(cursor)
                   ? (struct path_verdict){EFFECT_DENY, .only_obeyed = true}
                   : (struct path_verdict){EFFECT_ALLOW, .nears_deny = cursor_nears_deny(cursor)};
    CLEANUP(request_done) struct request request = {0};
    bool asks = !own_refusal(cursor, action) &&
                make_request(judge, cursor, action, path, &request) &&
                grant_effect(judge->grant, &request) == EFFECT_ASK;
    return (struct path_verdict){.effect = asks ? EFFECT_ASK : EFFECT_DENY};
}

struct path_verdict path_judge_decide(struct path_judge *judge, enum action action,
                                      const char *path)
{
    return verdict_at(judge, path_judge_look(judge, path), action, path);
}

static void explain_own(const struct path_rule *rule, const char *path, struct decision *out)
{
    *out = (struct decision){.rule = "a built-in rule"};
    if (rule->hops > 0)
        snprintf(out->reason, sizeof(out->reason), "a path that is denied is a link to %.1000s",
                 rule->pattern);
    else if (is_kept_as_device(rule, path))
        snprintf(out->reason, sizeof(out->reason),
                 "a device needs a right that names it, such as write:%.1000s, in the token and "
                 "each of its ancestors, and no deny",
                 path);
    else
        snprintf(out->reason, sizeof(out->reason), "%s; no right reaches it", rule->why);
}

void path_judge_explain(struct path_judge *judge, enum action action, const char *path,
                        struct decision *out)
{
    const struct cursor *cursor = path_judge_look(judge, path);
    enum effect effect = verdict_at(judge, cursor, action, path).effect;
    const struct path_rule *own = effect == EFFECT_ALLOW ? NULL : own_refusal(cursor, action);
    CLEANUP(request_done) struct request request = {0};
    *out = (struct decision){0};
    if (own) {
        explain_own(own, path, out);
        return;
    }
    if (make_request(judge, cursor, action, path, &request))
        grant_decide(judge->grant, &request, out);
    if (out->effect != effect || !out->reason[0]) {
        *out = (struct decision){effect, .rule = "a built-in rule"};
        snprintf(out->reason, sizeof(out->reason), "%s",
                 effect != EFFECT_ALLOW ? "another spelling of this path is denied"
                 : cursor->baseline     ? "every sandbox may read the system's directories"
                                        : "it is in " SET_TOOLCHAINS
                                      ", as part of what is on PATH or active");
    }
}

int path_judge_require(struct path_judge *judge, enum action action, const char *path,
                       struct error *err)
{
    if (path_judge_decide(judge, action, path).effect == EFFECT_ALLOW)
        return 0;
    struct decision decision;
    path_judge_explain(judge, action, path, &decision);
    struct request request = {action, .resource = (char *)path_judge_spell(judge, path)};
    return decision_require(&decision, &request, err);
}

void path_judge_refuse(const struct path_judge *judge, enum action action, const char *path,
                       const char *why, struct error *err)
{
    struct decision decision = {EFFECT_DENY, .rule = "a built-in rule"};
    snprintf(decision.reason, sizeof(decision.reason), "%s", why);
    struct request request = {action, .resource = (char *)path_judge_spell(judge, path)};
    (void)!decision_require(&decision, &request, err);
}

bool path_judge_denies_below(struct path_judge *judge, enum action action, const char *path)
{
    const struct path_facts *facts = &judge->bounds.facts;
    struct cursor *cursor = find(judge, path);
    if (cursor->reserved)
        return false;
    if (path_below(judge->bounds.root, path) && facts->in_dependency(facts->context, path))
        cursor_spare(cursor);
    if (cursor->personal_read || (action == ACTION_WRITE && cursor->personal_write))
        return true;
    for (size_t i = 0; i < cursor->thread_count; i++) {
        enum path_role role = cursor->threads[i].rule->role;
        if (role == ROLE_DENY_READ ||
            (action == ACTION_WRITE && (role == ROLE_DENY_WRITE || role == ROLE_RESERVED)))
            return true;
    }
    return false;
}

static bool holds_throughout(struct path_judge *judge, enum action action, const char *path)
{
    CLEANUP(cursor_done) struct cursor cursor = {0};
    cursor_copy(path_judge_look(judge, path), &cursor);
    cursor_spare(&cursor);
    for (size_t i = 0; i < cursor.thread_count; i++)
        if (action == ACTION_READ ? cursor.threads[i].rule->role == ROLE_DENY_READ
                                  : thread_denies(&cursor.threads[i]))
            return false;
    return gives(&cursor, action);
}

bool path_judge_reads_all(struct path_judge *judge, const char *path)
{
    return holds_throughout(judge, ACTION_READ, path);
}

bool path_judge_writes_all(struct path_judge *judge, const char *path)
{
    return holds_throughout(judge, ACTION_WRITE, path);
}

void path_judge_done(struct path_judge *judge)
{
    forget_cursors(judge);
    path_rules_done(&judge->rules);
}
