/* The audit log. */
#include <string.h>

#include "server/api/routes.h"

#define AUDIT_PAGE_MAX_BYTES ((size_t)4 << 20)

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
        store_list_audit(call->server->store, after, add_record, &page, err) < 0)
        return -1;
    call_put(call, "next", page.more ? json_integer(page.last) : json_null());
    return 0;
}
