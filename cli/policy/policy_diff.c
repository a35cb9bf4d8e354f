#include <string.h>

#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "cli/policy/policies.h"
#include "policy/tools/edit.h"

/* `operand` is a version, a file, or NULL for the current policy. Two files need no server. */
static int load(const struct arguments *arguments, const char *operand, struct session *session,
                struct loaded_policy *out, struct error *err)
{
    int64_t version = 0;
    if (operand && !policies_version(operand, &version))
        return policies_read(operand, out, err);
    if (!session->client && session_open(arguments, FALLBACK_ADMIN, session, err) < 0)
        return -1;
    return policies_fetch(session, version, out, err);
}

static int load_both(const struct arguments *arguments, struct loaded_policy *from,
                     struct loaded_policy *to, struct error *err)
{
    const struct strings *operands = &arguments->operands;
    CLEANUP(session_done) struct session session = {0};
    int64_t version = 0;
    if (operands->count == 0) {
        if (load(arguments, NULL, &session, to, err) < 0)
            return -1;
        version = policy_version(to->policy);
        return policies_fetch(&session, version > 1 ? version - 1 : 1, from, err);
    }
    bool proposal = operands->count == 1 && !policies_version(operands->items[0], &version);
    if (load(arguments, operands->items[0], &session, proposal ? to : from, err) < 0)
        return -1;
    return load(arguments, operands->items[1], &session, proposal ? from : to, err);
}

static int run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(loaded_policy_done) struct loaded_policy from = {0};
    CLEANUP(loaded_policy_done) struct loaded_policy to = {0};
    if (load_both(arguments, &from, &to, err) < 0)
        return -1;
    json_t *changes = edit_difference(from.document.root, to.document.root);
    CLEANUP(json_free) json_t *document = json_pack("{so}", "changes", changes);
    if (output_json(arguments, document))
        return STATUS_DONE;

    for (size_t i = 0; i < json_array_size(changes); i++) {
        const json_t *change = json_array_get(changes, i);
        output_line(stdout, "%c %s",
                    strcmp(json_peek_text(change, "change"), "added") == 0 ? '+' : '-',
                    json_peek_text(change, "text"));
    }
    return STATUS_DONE;
}

const struct verb verb_policy_diff = {
    .name = "policy diff",
    .summary = "Show what differs between two policies, right by right",
    .details = "Each operand is a version or a file. With none, it shows the last change; with a\n"
               "version, what has changed since; with a file, what applying it would change.\n",
    .examples = "writ policy diff 3 5\n"
                "writ policy diff policy.json\n",
    .syntax = {"[FROM [TO]]", 0, .max_operands = 2},
    .run = run,
};
