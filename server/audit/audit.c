#include "server/audit/audit.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/json_write.h"
#include "base/redact/redact.h"
#include "base/text.h"
#include "policy/pattern/name.h"

#define MAX_MEMBERS 32
#define MAX_KEY_BYTES 64
#define MAX_MEMBER_BYTES 4096
#define MAX_SUBJECT_BYTES 200
#define MAX_DEPTH 3
#define SHORT_WORD_BYTES 80 /* such as a commit's id, of which a part would mislead */

struct author author_system(void)
{
    return (struct author){ACTOR_SYSTEM, NULL, clock_now_s()};
}

static json_t *abridge_object(json_t *object, int depth);
static json_t *abridge_member(json_t *value, int depth);

static json_t *start_of(struct buf *text, size_t bytes)
{
    buf_truncate(text, bytes);
    buf_add_text(text, "...");
    return json_bytes(buf_text(text));
}

/* Keeps the first few objects, or else the words that fit and the start of a long one. */
static json_t *abridge_list(json_t *list)
{
    json_t *abridged = json_array();
    if (json_is_object(json_array_get(list, 0))) {
        for (size_t i = 0; i < json_array_size(list) && i < MAX_MEMBERS; i++)
            json_array_append_new(abridged, abridge_member(json_array_get(list, i), MAX_DEPTH));
        return abridged;
    }
    size_t room = MAX_MEMBER_BYTES;
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *item = json_array_get(list, i);
        CLEANUP(buf_done) struct buf text = {0};
        json_write(&text, item);
        if (text.len < room) {
            json_array_append(abridged, item);
            room -= text.len + strlen(",");
            continue;
        }
        if (text.len > SHORT_WORD_BYTES) {
            buf_consume(&text, json_is_string(item) ? strlen("\"") : 0);
            json_array_append_new(abridged, start_of(&text, MIN(room, text.len)));
        }
        break;
    }
    return abridged;
}

/* A long value becomes the start of its JSON text. Near the top, it keeps its shape. */
static json_t *abridge_member(json_t *value, int depth)
{
    CLEANUP(buf_done) struct buf text = {0};
    json_write(&text, value);
    if (text.len <= MAX_MEMBER_BYTES)
        return json_incref(value);
    if (json_is_object(value) && depth < MAX_DEPTH)
        return abridge_object(value, depth + 1);
    if (json_is_array(value) && depth < MAX_DEPTH)
        return abridge_list(value);
    return start_of(&text, MAX_MEMBER_BYTES);
}

static json_t *abridge_object(json_t *object, int depth)
{
    json_t *abridged = json_object();
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (object, key, value) {
        if (json_object_size(abridged) < MAX_MEMBERS && strlen(key) <= MAX_KEY_BYTES)
            json_put(abridged, key, abridge_member(value, depth));
    }
    json_object_foreach (object, key, value) {
        if (json_is_array(json_object_get(abridged, key)))
            json_put_omitted(abridged, key, json_list_total(object, key));
    }
    return abridged;
}

/* As it is stored. */
static void write_detail(struct buf *out, json_t *detail)
{
    CLEANUP(json_free) json_t *redacted = detail ? redact_json(detail) : json_object();
    json_write(out, redacted);
    if (out->len <= MAX_MEMBER_BYTES)
        return;
    CLEANUP(json_free) json_t *abridged = abridge_object(redacted, 1);
    buf_truncate(out, 0);
    json_write(out, abridged);
}

size_t audit_size(json_t *detail)
{
    CLEANUP(buf_done) struct buf text = {0};
    write_detail(&text, detail);
    return text.len;
}

/* Without its detail, its hash and its closing brace. */
static void begin_record(struct buf *out, const struct audit_row *row)
{
    json_add_open(out, NULL, '{');
    json_add_integer(out, "sequence", row->sequence);
    json_add_integer(out, "at", row->at_s);
    json_add_text(out, "actor", row->actor);
    json_add_text(out, "token", row->token);
    json_add_text(out, "event", row->event);
    json_add_text(out, "subject", row->subject);
    json_add_text(out, "concerns", row->concerns);
}

void audit_add_record(struct buf *out, const struct audit_row *row)
{
    /* A detail that was edited in the database must not spoil the text around it. */
    struct error ignored;
    CLEANUP(json_free) json_t *detail = NULL;
    bool is_json = json_parse(span_of(row->detail), &detail, &ignored) == 0;
    begin_record(out, row);
    (is_json ? json_add_written : json_add_text)(out, "detail", row->detail);
    json_add_text(out, "hash", row->hash);
    buf_add_char(out, '}');
}

static const char *concerned_token(const struct audit_row *row, const json_t *detail)
{
    if (row->subject && text_starts_with(row->event, "token."))
        return row->subject;
    const char *named = json_string_value(json_object_get(detail, "token"));
    return named ? named : row->token;
}

/* `text` is the detail as it is stored. */
static int append(struct store *store, const struct author *author, const char *event,
                  const char *subject, const json_t *detail, const char *text, struct error *err)
{
    struct ledger_mark mark;
    if (store_last_audit(store, &mark, err) < 0)
        return -1;
    struct audit_row row = {mark.sequence + 1, author->now_s, author->actor,
                            author->token,     event,         subject,
                            .hash = mark.hash, .detail = text};
    row.concerns = concerned_token(&row, detail);

    CLEANUP(buf_done) struct buf record = {0};
    begin_record(&record, &row);
    json_add_written(&record, "detail", text);
    buf_add_char(&record, '}');
    ledger_advance(&mark, buf_span(&record));
    return store_add_audit(store, &row, err);
}

int audit_append(struct store *store, const struct author *author, const char *event,
                 const char *subject, const json_t *detail, struct error *err)
{
    CLEANUP(buf_done) struct buf text = {0};
    json_write(&text, detail);
    return append(store, author, event, subject, detail, buf_text(&text), err);
}

int audit_write(struct store *store, const struct author *author, const char *event,
                const char *subject, json_t *detail, struct error *err)
{
    CLEANUP(json_free) json_t *taken = detail;
    CLEANUP(buf_done) struct buf text = {0};
    write_detail(&text, taken);

    /* The subject of a refusal is whatever the caller put in the path. */
    CLEANUP(buf_done) struct buf redacted = {0};
    CLEANUP(buf_done) struct buf shown = {0};
    redact_text(&redacted, NULL, subject ? subject : "");
    text_escape(&shown,
                (struct span){redacted.data,
                              redacted.len < MAX_SUBJECT_BYTES ? redacted.len : MAX_SUBJECT_BYTES});
    return append(store, author, event, subject ? buf_text(&shown) : NULL, taken, buf_text(&text),
                  err);
}

int audit_write_text(struct store *store, const struct author *author, const char *event,
                     const char *token_id, const struct buf *detail, bool needs_redaction,
                     struct error *err)
{
    if (!needs_redaction && detail->len <= MAX_MEMBER_BYTES)
        return append(store, author, event, token_id, NULL, buf_text(detail), err);
    json_t *value = NULL;
    if (json_parse(buf_span(detail), &value, err) < 0)
        return -1;
    return audit_write(store, author, event, token_id, value, err);
}
