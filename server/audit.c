#include "server/audit.h"

#include <string.h>

#include "base/clock.h"
#include "policy/name.h"

#define MAX_MEMBERS 32
#define MAX_KEY_BYTES 64
#define MAX_MEMBER_BYTES 4096
#define MAX_DEPTH 2

struct author author_system(void)
{
    return (struct author){ACTOR_SYSTEM, NULL, clock_now_s()};
}

static json_t *abridge_object(json_t *object, int depth);

/* A long value becomes the start of its JSON text. An object near the top keeps its short parts. */
static json_t *abridge_member(json_t *value, int depth)
{
    CLEANUP(buf_done) struct buf text = {0};
    json_write(&text, value);
    if (text.len <= MAX_MEMBER_BYTES)
        return json_incref(value);
    if (json_is_object(value) && depth < MAX_DEPTH)
        return abridge_object(value, depth + 1);
    buf_truncate(&text, MAX_MEMBER_BYTES);
    buf_add_text(&text, "...");
    return json_bytes(buf_text(&text));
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
    return abridged;
}

int audit_write(struct store *store, const struct author *author, const char *event,
                const char *subject, json_t *detail, struct error *err)
{
    CLEANUP(json_free) json_t *abridged = abridge_object(detail, 1);
    json_decref(detail);
    CLEANUP(buf_done) struct buf text = {0};
    json_write(&text, abridged);
    struct audit_row row = {
        .at_s = author->now_s,
        .actor = author->actor,
        .token = author->token,
        .event = event,
        .subject = subject,
        .detail = buf_text(&text),
    };
    return store_add_audit(store, &row, err);
}
