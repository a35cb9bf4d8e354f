/* The policy, its earlier versions, and the managed policy. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/decide/chain.h"
#include "server/api/routes.h"
#include "server/state/changes.h"

#define NOTE_MAX_BYTES 1024

struct policy_note {
    struct policy *parsed; /* from the body */
    char etag[24];
};

static void policy_note_done(void *note)
{
    policy_free(&((struct policy_note *)note)->parsed);
}

static struct policy_note *note_of(struct call *call)
{
    static const struct note_kind kind = {sizeof(struct policy_note), policy_note_done};
    return call_note(call, &kind);
}

static void respond_with_etag(struct call *call)
{
    http_add_header(call->exchange, "ETag", note_of(call)->etag);
    call_respond_json(call);
}

static void set_etag(struct call *call, int64_t version)
{
    struct policy_note *note = note_of(call);
    snprintf(note->etag, sizeof(note->etag), "\"%" PRId64 "\"", version);
    call->respond = respond_with_etag;
}

/* A large policy takes long to parse, so the reply is made from its text. */
static void reply_with(struct call *call, int64_t version, struct span text)
{
    buf_printf(&call->reply_text, "{\"version\":%" PRId64 ",", version);
    buf_add(&call->reply_text, text.data + strlen("{"), text.len - strlen("{"));
}

int admin_get_policy(struct call *call, struct lookup lookup, struct error *err)
{
    (void)lookup;
    (void)err;
    CLEANUP(buf_done) struct buf text = {0};
    int64_t version = state_copy_policy(&call->server->state, &text);
    reply_with(call, version, buf_span(&text));
    set_etag(call, version);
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

int admin_read_edit(struct server *server, const json_t *document, struct policy **out,
                    struct error *err)
{
    CLEANUP(buf_done) struct buf current = {0};
    state_copy_policy(&server->state, &current);
    return policy_from_edit(document, buf_span(&current), out, err);
}

/* Leaves the note alone in the body. */
int admin_read_policy(struct call *call, struct error *err)
{
    CLEANUP(json_free) json_t *document = TAKE(call->body);
    CLEANUP(string_free) char *note = NULL;
    if (json_get_text(document, "note", OPTIONAL, &note, err) < 0)
        return -1;
    if (note && strlen(note) > NOTE_MAX_BYTES)
        return error_set(err, ERR_TOO_LARGE, "the note exceeds %d bytes", NOTE_MAX_BYTES);
    call->body = json_pack("{so}", "note", json_bytes(note));
    json_object_del(document, "note");
    if (admin_read_edit(call->server, document, &note_of(call)->parsed, err) < 0)
        return -1;
    return chain_check_admin(note_of(call)->parsed, err);
}

int admin_put_policy(struct call *call, struct error *err)
{
    int64_t version = policy_version(call->server->state.policy);
    const char *expected = http_header(call->exchange, "If-Match");
    set_etag(call, version);
    if (expected && !precondition_holds(expected, note_of(call)->etag))
        return error_set(err, ERR_STALE,
                         "the policy has changed and is now version %" PRId64
                         "; fetch it with `writ policy show` and make your change to that",
                         version);

    CLEANUP(string_free) char *note = json_to_bytes(json_object_get(call->body, "note"));
    struct author author = call_author(call);
    if (change_policy(call->server->store, &author, note_of(call)->parsed, version + 1, note, err) <
        0)
        return -1;
    struct policy_note *kept = note_of(call);
    state_expect_policy(&call->server->state, TAKE(kept->parsed));
    call_put(call, "version", json_integer(version + 1));
    set_etag(call, version + 1);
    return 0;
}

struct version_page {
    json_t *versions;
    size_t limit;
    int64_t last;
    bool more;
};

static bool add_version(void *context, const struct version_row *row)
{
    struct version_page *page = context;
    page->more = json_array_size(page->versions) == page->limit;
    if (page->more)
        return false;
    json_array_append_new(page->versions,
                          json_pack("{sI sI so so}", "version", (json_int_t)row->version, "at",
                                    (json_int_t)row->at_s, "actor", json_bytes(row->actor), "note",
                                    json_bytes(row->note)));
    page->last = row->version;
    return true;
}

int admin_list_policies(struct call *call, struct lookup lookup, struct error *err)
{
    struct version_page page = {.versions = json_array()};
    call_put(call, "versions", page.versions);
    int64_t after = INT64_MAX;
    if (call_limit(call, &page.limit, err) < 0 || call_number(call, "after", &after, err) < 0 ||
        store_list_policies(lookup.store, after, add_version, &page, err) < 0)
        return -1;
    call_put(call, "next", page.more ? json_integer(page.last) : json_null());
    return 0;
}

static int64_t newest_version(struct state *state)
{
    READING(state);
    return policy_version(state->policy);
}

int admin_get_old_policy(struct call *call, struct lookup lookup, struct error *err)
{
    int64_t newest = newest_version(&call->server->state);
    int64_t version = 0;
    if (!text_to_number(span_of(call->id), newest, &version) || version == 0)
        return error_set(err, ERR_NOT_FOUND,
                         "the policy has no version %.40s; the newest is %" PRId64
                         " (writ policy history)",
                         call->id, newest);

    CLEANUP(string_free) char *text = NULL;
    if (store_get_policy(lookup.store, version, &text, err) < 0)
        return -1;
    if (text[0] != '{')
        return error_set(err, ERR_SYSTEM, "the stored policy is damaged");
    reply_with(call, version, span_of(text));
    return 0;
}

int admin_get_managed_policy(struct call *call, struct error *err)
{
    if (!call->server->state.managed)
        return error_set(err, ERR_NOT_FOUND,
                         "this server has no managed policy (writd --managed-policy FILE)");
    struct span text = policy_text(call->server->state.managed);
    buf_add(&call->reply_text, text.data, text.len);
    return 0;
}
