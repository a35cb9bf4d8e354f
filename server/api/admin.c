/* The policy and the audit log. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "server/api/routes.h"
#include "server/changes.h"

#define AUDIT_PAGE_MAX_BYTES ((size_t)4 << 20)

static void set_etag(struct call *call, int64_t version)
{
    snprintf(call->etag, sizeof(call->etag), "\"%" PRId64 "\"", version);
}

int admin_get_policy(struct call *call, struct error *err)
{
    (void)err;
    const struct policy *policy = call->server->state.policy;
    call->reply = policy_to_json(policy);
    set_etag(call, policy_version(policy));
    return 0;
}

/* If-Match is "*" or a list of tags. A tag without its quotes is taken too. */
static bool precondition_holds(const char *header, const char *etag)
{
    struct span rest = span_of(header);
    for (struct span tag; span_next(&rest, ',', &tag);) {
        tag = span_trim(tag);
        if (span_equals(tag, "*") || span_equals(tag, etag) ||
            (tag.len + 2 == strlen(etag) && memcmp(tag.data, etag + 1, tag.len) == 0))
            return true;
    }
    return false;
}

int admin_put_policy(struct call *call, struct error *err)
{
    int64_t version = policy_version(call->server->state.policy);
    const char *expected = http_header(call->exchange, "If-Match");
    set_etag(call, version);
    if (expected && !precondition_holds(expected, call->etag))
        return error_set(err, ERR_STALE,
                         "the policy has changed and is now version %" PRId64
                         "; fetch it with `writ policy show` and make your change to that",
                         version);

    CLEANUP(policy_free) struct policy *policy = NULL;
    struct author author = call_author(call);
    if (policy_from_json(call->body, &policy, err) < 0 || policy_check_admin(policy, err) < 0 ||
        change_policy(call->server->store, &author, policy, version + 1, err) < 0)
        return -1;
    call_put(call, "version", json_integer(version + 1));
    set_etag(call, version + 1);
    return 0;
}

struct audit_page {
    json_t *records;
    size_t limit;
    size_t bytes;
    int64_t last;
    bool more;
};

static bool add_record(void *context, const struct audit_row *row)
{
    struct audit_page *page = context;
    page->more =
        json_array_size(page->records) == page->limit || page->bytes > AUDIT_PAGE_MAX_BYTES;
    if (page->more)
        return false;

    struct error ignored;
    json_t *detail = NULL;
    if (json_parse(span_of(row->detail), &detail, &ignored) < 0)
        detail = json_bytes(row->detail);
    json_t *record = json_object();
    json_put(record, "sequence", json_integer(row->sequence));
    json_put(record, "at", json_integer(row->at_s));
    json_put(record, "actor", json_bytes(row->actor));
    json_put(record, "token", json_bytes(row->token));
    json_put(record, "event", json_bytes(row->event));
    json_put(record, "subject", json_bytes(row->subject));
    json_put(record, "detail", detail);
    json_array_append_new(page->records, record);
    page->bytes += strlen(row->detail);
    page->last = row->sequence;
    return true;
}

int admin_list_audit(struct call *call, struct error *err)
{
    struct audit_page page = {.records = json_array()};
    call_put(call, "records", page.records);
    int64_t after = 0;
    if (call_limit(call, &page.limit, err) < 0 || call_number(call, "after", &after, err) < 0 ||
        STORE(call->server->store, list_audit, after, add_record, &page, err) < 0)
        return -1;
    call_put(call, "next", page.more ? json_integer(page.last) : json_null());
    return 0;
}
