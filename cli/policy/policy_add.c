#include "base/alloc.h"
#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "cli/policy/policies.h"
#include "policy/pattern/readings.h"
#include "policy/tools/edit.h"

static const struct flag flags[] = {
    {"--actor", FLAG_LIST, "NAME", "whom it binds: a name, a pattern or @set (default: *)"},
    {"--when", FLAG_TEXT, "CONDITION", "on attributes: 'resource.properties.owner == subject.id'"},
    {"--repo", FLAG_TEXT, "DIR", "make it hold in this repository alone"},
    {"--files", FLAG_TEXT, "personal",
     "make a deny or ask on a path hold for your own files alone"},
    {"--reason", FLAG_TEXT, "TEXT", "shown with each decision that it makes"},
    {"--if-version", FLAG_NUMBER, "N", "refuse if someone has changed the policy since version N"},
    {0},
};

/* A rule that gives no reason is there whatever reason the policy has for it. */
static bool is_there(const json_t *rules, const json_t *rule)
{
    for (size_t i = 0; i < json_array_size(rules); i++) {
        CLEANUP(json_free) json_t *other = json_copy(json_array_get(rules, i));
        if (!json_object_get(rule, "reason"))
            json_object_del(other, "reason");
        if (json_equal(other, rule))
            return true;
    }
    return false;
}

static int add(void *context, json_t *document, struct buf *note, struct error *err)
{
    (void)err;
    const struct clauses *clauses = context;
    json_t *rules = json_object_get(document, "rules");
    for (size_t i = 0; i < clauses->count; i++) {
        CLEANUP(json_free) json_t *rule = written_rule_to_json(&clauses->items[i]);
        if (is_there(rules, rule))
            continue;
        json_array_append(rules, rule);
        buf_printf(note, "%sadded rule %zu: ", note->len ? "; " : "", json_array_size(rules));
        edit_describe(&clauses->items[i], note);
    }
    return 0;
}

static void warn_of_literals(const struct clauses *clauses)
{
    for (size_t i = 0; i < clauses->count && clauses->items[i].effect == EFFECT_ALLOW; i++) {
        const struct written_rule *clause = &clauses->items[i];
        CLEANUP(string_free)
        char *warning = readings_warn_literal(clause->actions.items[0], clause->resources.items[0]);
        if (warning)
            output_line(stderr, "writ: warning: %s", warning);
    }
}

static int run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(clauses_done) struct clauses clauses = {0};
    CLEANUP(session_done) struct session session = {0};
    if (clauses_from_arguments(arguments, &clauses, err) < 0)
        return -1;
    for (size_t i = 0; i < clauses.count; i++)
        if (written_rule_set_files(&clauses.items[i], arguments_text(arguments, "--files"), err) <
            0)
            return -1;
    warn_of_literals(&clauses);
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0)
        return -1;
    return policies_change(&session, arguments, (struct policy_change){add, &clauses}, err);
}

const struct verb verb_policy_add = {
    .name = "policy add",
    .summary = "Add a rule to the policy",
    .details = "EFFECT is allow, ask or deny. Changes that others make meanwhile are kept.\n",
    .examples =
        "writ policy add deny 'exec:git push *' --actor 'worker-*' --reason 'review first'\n"
        "writ policy add allow 'db.query:orders/*'\n",
    .syntax = {"EFFECT RIGHT...", 2, OPERANDS_UNLIMITED, .flags = {flags}},
    .run = run,
};
