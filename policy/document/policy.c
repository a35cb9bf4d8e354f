#include "policy/document/policy.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "policy/document/compiled_rules.h"
#include "policy/document/rulebook.h"
#include "policy/pattern/name.h"

struct policy {
    int64_t version;
    const struct policy *managed;
    size_t rule_count;
    struct buf text;
    struct sets sets;
    struct compiled_rules rules;
};

static int check_size(size_t len, struct error *err)
{
    if (len > POLICY_MAX_BYTES)
        return error_set(err, ERR_TOO_LARGE, "the policy exceeds %d MiB", POLICY_MAX_BYTES >> 20);
    return 0;
}

static void write_text(struct buf *out, const json_t *sets, const json_t *rules)
{
    buf_add_text(out, "{\"sets\":");
    if (sets)
        json_write(out, sets);
    else
        buf_add_text(out, "{}");
    buf_add_text(out, ",\"rules\":");
    json_write(out, rules);
    buf_add_char(out, '}');
}

static int read_policy(const json_t *document, bool stored, struct policy **out, struct error *err)
{
    static const char *const known[] = {"sets", "rules", "version", NULL};
    json_t *sets = NULL;
    json_t *rules = NULL;
    if (json_expect_keys(document, known, err) < 0 ||
        json_get_member(document, "sets", OPTIONAL, JSON_OBJECT, &sets, err) < 0 ||
        json_get_member(document, "rules", REQUIRED, JSON_ARRAY, &rules, err) < 0)
        return -1;

    CLEANUP(policy_free) struct policy *policy = xcalloc(1, sizeof(*policy));
    policy->version = 1;
    write_text(&policy->text, sets, rules);
    if (check_size(policy->text.len, err) < 0 || sets_from_json(sets, &policy->sets, err) < 0 ||
        compiled_rules_from_json(rules, &policy->sets, stored, &policy->rules, err) < 0)
        return -1;
    policy->rule_count = json_array_size(rules);
    *out = TAKE(policy);
    return 0;
}

int policy_from_json(const json_t *document, struct policy **out, struct error *err)
{
    return read_policy(document, false, out, err);
}

int policy_from_stored(const json_t *document, struct policy **out, struct error *err)
{
    return read_policy(document, true, out, err);
}

int policy_parse(struct span text, struct policy **out, struct error *err)
{
    CLEANUP(json_free) json_t *document = NULL;
    if (check_size(text.len, err) < 0 || json_parse(text, &document, err) < 0)
        return -1;
    return policy_from_stored(document, out, err);
}

static bool also_remarks(const struct policy *policy, const struct remark *remark)
{
    for (size_t i = 0; i < policy->rules.remark_count; i++)
        if (strcmp(policy->rules.remarks[i].message, remark->message) == 0)
            return true;
    return false;
}

int policy_from_edit(const json_t *document, struct span earlier, struct policy **out,
                     struct error *err)
{
    if (policy_from_json(document, out, err) == 0)
        return 0;
    struct error other;
    CLEANUP(policy_free) struct policy *edited = NULL;
    CLEANUP(policy_free) struct policy *before = NULL;
    if (policy_from_stored(document, &edited, err) < 0 ||
        policy_parse(earlier, &before, &other) < 0 ||
        edited->rules.remark_count == POLICY_MAX_REMARKS)
        return -1;
    for (size_t i = 0; i < edited->rules.remark_count; i++) {
        const struct remark *remark = &edited->rules.remarks[i];
        if (remark->refused && !also_remarks(before, remark))
            return error_set(err, ERR_USAGE, "rule %zu: %s", remark->rule, remark->message);
    }
    *out = TAKE(edited);
    return 0;
}

void policy_set_version(struct policy *policy, int64_t version)
{
    policy->version = version;
}

int64_t policy_version(const struct policy *policy)
{
    return policy->version;
}

void policy_set_managed(struct policy *policy, const struct policy *managed)
{
    policy->managed = managed;
}

const struct policy *policy_managed(const struct policy *policy)
{
    return policy->managed;
}

const struct remark *policy_remarks(const struct policy *policy, size_t *count)
{
    *count = policy->rules.remark_count;
    return policy->rules.remarks;
}

size_t policy_rule_count(const struct policy *policy)
{
    return policy->rule_count;
}

struct span policy_text(const struct policy *policy)
{
    return buf_span(&policy->text);
}

json_t *policy_to_json(const struct policy *policy)
{
    struct error err;
    CLEANUP(json_free) json_t *written = NULL;
    json_t *document = json_pack("{sI}", "version", (json_int_t)policy->version);
    if (json_parse(policy_text(policy), &written, &err) < 0 ||
        json_object_update(document, written) < 0)
        abort();
    return document;
}

const struct rulebook *policy_rulebook(const struct policy *policy)
{
    return &policy->rules.book;
}

const struct sets *policy_sets(const struct policy *policy)
{
    return &policy->sets;
}

void policy_free(struct policy **policy)
{
    if (!*policy)
        return;
    buf_done(&(*policy)->text);
    sets_done(&(*policy)->sets);
    compiled_rules_done(&(*policy)->rules);
    free(TAKE(*policy));
}
