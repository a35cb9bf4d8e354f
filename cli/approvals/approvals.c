#include "cli/approvals/approvals.h"

#include "base/text.h"
#include "cli/kit/credential.h"
#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "executor/frontend/approval_prompt.h"
#include "executor/lease/possession.h"

int approvals_answer(struct session *session, const char *id, const char *verb, const char *scope,
                     const char *reason, json_t **out, struct error *err)
{
    CLEANUP(json_free) json_t *body = json_object();
    if (scope)
        json_put(body, "scope", json_bytes(scope));
    json_put(body, "reason", json_bytes(reason));
    return lookup_call(session, COLLECTION_APPROVALS, id, verb, body, out, err);
}

int approvals_run_answer(const struct arguments *arguments, const char *verb, struct error *err)
{
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(json_free) json_t *approval = NULL;
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        approvals_answer(&session, arguments->operands.items[0], verb,
                         arguments_text(arguments, "--scope"),
                         arguments_text(arguments, "--reason"), &approval, err) < 0)
        return -1;
    CLEANUP(buf_done) struct buf text = {0};
    approval_describe_outcome(&text, approval);
    if (!output_json(arguments, approval))
        text_print(stdout, "%s", buf_text(&text));
    return STATUS_DONE;
}

static int open_as_admin(struct session *session, struct error *err)
{
    if (client_open(possession_prove, &session->client, err) < 0)
        return -1;
    return credential_of_admin(session->client, false, &session->token, err);
}

static bool admin_may_approve(const char *id)
{
    struct error err;
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(json_free) json_t *approval = NULL;
    return open_as_admin(&session, &err) == 0 &&
           lookup_call(&session, COLLECTION_APPROVALS, id, NULL, NULL, &approval, &err) == 0 &&
           json_is_true(json_object_get(approval, "may_approve"));
}

static int answer_as_admin(const char *id, const char *verb, const char *scope, struct error *err)
{
    CLEANUP(session_done) struct session session = {0};
    if (open_as_admin(&session, err) < 0)
        return -1;
    return approvals_answer(&session, id, verb, scope, NULL, NULL, err);
}

const struct approver approver_admin = {admin_may_approve, answer_as_admin};
