/* Reading the audit log: by pages, or as it grows. */
#include <string.h>

#include "base/alloc.h"
#include "base/json_write.h"
#include "base/text.h"
#include "server/api/routes.h"

#define TEXT_MAX_BYTES 256
#define KINDS_MAX 32

static char *parameter(const struct call *call, const char *name)
{
    return json_to_bytes(json_object_get(call->query, name));
}

static int read_filter(const struct call *call, struct audit_filter *out, struct error *err)
{
    const char *text = json_peek_text(call->query, "search");
    out->actor = parameter(call, "actor");
    out->subtree = parameter(call, "subtree");
    struct span rest = span_of(json_peek_text(call->query, "kind"));
    for (struct span kind; span_next(&rest, ',', &kind);)
        strings_add_span(&out->kinds, span_trim(kind));
    if (strlen(text) > TEXT_MAX_BYTES || (out->actor && strlen(out->actor) > TEXT_MAX_BYTES) ||
        out->kinds.count > KINDS_MAX)
        return error_set(err, ERR_TOO_LARGE, "a search has up to %d bytes and %d kinds",
                         TEXT_MAX_BYTES, KINDS_MAX);
    out->text = text[0] ? search_text_new(text) : NULL;
    if (call_number(call, "since", &out->since_s, err) < 0)
        return -1;
    return call_number(call, "until", &out->until_s, err);
}

static void add_record(void *text, const struct audit_row *row)
{
    audit_add_record(text, row);
}

int audit_list(struct call *call, struct lookup lookup, struct error *err)
{
    CLEANUP(audit_filter_done) struct audit_filter filter = {0};
    const char *order = json_peek_text(call->query, "order");
    struct buf *text = &call->reply_text;
    struct audit_search search = {&filter, .newest_first = strcmp(order, "newest") == 0,
                                  .found = add_record, .context = text};
    if (order[0] && !search.newest_first && strcmp(order, "oldest") != 0)
        return error_set(err, ERR_USAGE, "\"order\" must be oldest or newest");
    search.position = search.newest_first ? INT64_MAX : 0;
    if (read_filter(call, &filter, err) < 0 || call_limit(call, &search.limit, err) < 0 ||
        call_number(call, "after", &search.position, err) < 0)
        return -1;
    json_add_open(text, NULL, '{');
    json_add_open(text, "records", '[');
    if (audit_search(lookup.store, &search, err) < 0)
        return -1;
    buf_add_char(text, ']');
    json_add_value(text, "next", search.more ? json_integer(search.position) : json_null());
    json_add_integer(text, "first", search.first);
    json_add_integer(text, "last", search.last);
    buf_add_char(text, '}');
    return 0;
}

int audit_checkpoint(struct call *call, struct error *err)
{
    struct author author = call_author(call);
    struct ledger_mark mark = {0};
    CLEANUP(string_free) char *checkpoint = NULL;
    if (audit_maintenance_seal(call->server, &author, &mark, &checkpoint, err) < 0)
        return -1;
    call_put(call, "checkpoint", json_bytes(checkpoint));
    call_put(call, "sequence", json_integer(mark.sequence));
    return 0;
}

static void subscriber_done(void *note)
{
    subscriber_free(note);
}

static struct subscriber **subscriber_of(struct call *call)
{
    static const struct note_kind kind = {sizeof(struct subscriber *), subscriber_done};
    return call_note(call, &kind);
}

static void subscribe(struct call *call)
{
    struct subscriber **subscriber = subscriber_of(call);
    subscribers_add(&call->server->subscribers, TAKE(*subscriber), call->exchange);
}

int audit_follow(struct call *call, struct lookup lookup, struct error *err)
{
    if (call->server->subscribers.count >= SUBSCRIBERS_MAX)
        return error_set(err, ERR_UNREACHABLE, "%d clients follow the events already; try again",
                         SUBSCRIBERS_MAX);
    if (http_hold(call->exchange, HTTP_HOLD_ORDINARY, err) < 0)
        return -1;
    struct subscriber *subscriber = *subscriber_of(call) = xcalloc(1, sizeof(*subscriber));
    struct ledger_mark head;
    if (read_filter(call, &subscriber->filter, err) < 0 ||
        store_last_audit(lookup.store, &head, err) < 0)
        return -1;
    subscriber->token = xstrdup(call->token);
    subscriber->position = head.sequence;
    if (call_number(call, "after", &subscriber->position, err) < 0)
        return -1;
    const char *seen = http_header(call->exchange, "Last-Event-ID");
    if (seen && seen[0] && !text_to_number(span_of(seen), INT64_MAX, &subscriber->position))
        return error_set(err, ERR_USAGE, "Last-Event-ID must be the number of a record");
    call->respond = subscribe;
    return 0;
}
