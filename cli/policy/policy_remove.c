#include "base/text.h"
#include "cli/kit/verb.h"
#include "cli/policy/policies.h"
#include "policy/tools/edit.h"

static const struct flag flags[] = {
    {"--actor", FLAG_LIST, "NAME", "the actor as the rule spells it (default: *)"},
    {"--when", FLAG_TEXT, "CONDITION", "the rule's condition, if it has one"},
    {"--repo", FLAG_TEXT, "DIR", "remove it for this repository alone"},
    {"--if-version", FLAG_NUMBER, "N", "refuse if someone has changed the policy since version N"},
    {0},
};

static int remove_clauses(void *context, json_t *document, struct buf *note, struct error *err)
{
    const struct clauses *clauses = context;
    for (size_t i = 0; i < clauses->count; i++) {
        CLEANUP(buf_done) struct buf text = {0};
        edit_describe(&clauses->items[i], &text);
        if (!edit_remove(json_object_get(document, "rules"), &clauses->items[i]))
            return error_set(
                err, ERR_NOT_FOUND,
                "no rule says %s\n  spell the pattern, --actor, --when and --repo as `writ "
                "policy show` does, or give the rule's number",
                buf_text(&text));
        buf_printf(note, "%sremoved %s", i > 0 ? "; " : "", buf_text(&text));
    }
    return 0;
}

struct numbered {
    const struct strings *numbers;
    json_t *rules; /* what they stood for at the first attempt, since others' changes renumber */
};

static int resolve(struct numbered *numbered, const json_t *rules, struct error *err)
{
    for (size_t i = 0; i < numbered->numbers->count; i++) {
        const char *text = numbered->numbers->items[i];
        int64_t number = 0;
        if (!text_to_number(span_of(text), INT32_MAX, &number))
            return error_set(err, ERR_USAGE, "expected a rule's number, not \"%.100s\"", text);
        json_t *rule = json_array_get(rules, (size_t)number - 1);
        if (!rule)
            return error_set(err, ERR_NOT_FOUND, "there is no rule %s; they go from 1 to %zu", text,
                             json_array_size(rules));
        json_array_append(numbered->rules, rule);
    }
    return 0;
}

/* The very rule while it is there, so that the later of two equal rules can go. */
static size_t find(const json_t *rules, const json_t *rule)
{
    for (size_t i = 0; i < json_array_size(rules); i++)
        if (json_array_get(rules, i) == rule)
            return i + 1;
    return edit_find(rules, rule);
}

static int remove_numbered(void *context, json_t *document, struct buf *note, struct error *err)
{
    struct numbered *numbered = context;
    json_t *rules = json_object_get(document, "rules");
    if (json_array_size(numbered->rules) == 0 && resolve(numbered, rules, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(numbered->rules); i++) {
        const json_t *rule = json_array_get(numbered->rules, i);
        size_t number = find(rules, rule);
        if (number == 0)
            return error_set(err, ERR_CONFLICT,
                             "rule %s was named twice, or has just been changed; see `writ policy "
                             "history`",
                             numbered->numbers->items[i]);
        CLEANUP(written_rule_done) struct written_rule written = {0};
        if (written_rule_from_json(rule, &written, err) < 0)
            return -1;
        buf_printf(note, "%sremoved ", i > 0 ? "; " : "");
        edit_describe(&written, note);
        json_array_remove(rules, number - 1);
    }
    return 0;
}

static int run(const struct arguments *arguments, struct error *err)
{
    int64_t number = 0;
    bool by_number = text_to_number(span_of(arguments->operands.items[0]), INT64_MAX, &number);
    if (by_number && (arguments_have(arguments, "--actor") || arguments_have(arguments, "--when") ||
                      arguments_have(arguments, "--repo")))
        return error_set(
            err, ERR_USAGE,
            "--actor, --when and --repo go with EFFECT RIGHT; a number is a whole rule");

    CLEANUP(clauses_done) struct clauses clauses = {0};
    CLEANUP(session_done) struct session session = {0};
    if ((!by_number && clauses_from_arguments(arguments, &clauses, err) < 0) ||
        session_open(arguments, FALLBACK_ADMIN, &session, err) < 0)
        return -1;
    CLEANUP(json_free) json_t *rules = json_array();
    struct numbered numbered = {&arguments->operands, rules};
    return policies_change(&session, arguments,
                           by_number ? (struct policy_change){remove_numbered, &numbered}
                                     : (struct policy_change){remove_clauses, &clauses},
                           err);
}

const struct verb verb_policy_remove = {
    .name = "policy remove",
    .summary = "Remove a rule from the policy, or one right from a rule",
    .details =
        "Decisions and `policy lint` give rules' numbers. Changes that others make meanwhile\n"
        "are kept.\n",
    .examples = "writ policy remove 11\n"
                "writ policy remove deny 'read:~/.npmrc'\n"
                "writ policy remove deny write:@obeyed-files --repo .\n",
    .syntax = {"NUMBER... | EFFECT RIGHT...", 1, OPERANDS_UNLIMITED, .flags = {flags}},
    .run = run,
};
