#include "executor/guard/supervisor_link.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/path.h"
#include "base/system/channel.h"
#include "base/text.h"

#define MAX_HELD_CALLS 4096
#define MAX_QUESTIONS 100000

void supervisor_link_notice(struct supervisor_link *supervisor_link, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    CLEANUP(string_free) char *text = xvasprintf(format, arguments);
    va_end(arguments);
    channel_send(supervisor_link->channel, "notice", json_pack("{s:o}", "text", json_bytes(text)));
}

static char *key_of(enum action action, const char *path)
{
    return xconcat(action_name(action, NULL), ":", path);
}

static json_t *describe(const struct path_judge *judge, enum action action, const char *path)
{
    return json_pack("{s:s, s:o}", "action", action_name(action, NULL), "resource",
                     json_bytes(path_judge_spell(judge, path)));
}

/* Python, conda and git try these on their own, and do as well without. */
static bool is_optional(const char *path)
{
    CLEANUP(string_free) char *directory = path_parent(path);
    return strcmp(path_name(path), "__pycache__") == 0 ||
           strcmp(path_name(directory), "__pycache__") == 0 ||
           text_ends_with(path, "/conda-meta/history") ||
           strcmp(path_name(path), "index.lock") == 0;
}

void supervisor_link_refuse(struct supervisor_link *supervisor_link, struct path_judge *judge,
                            enum action action, const char *path, const char *why,
                            enum refusal_audience audience)
{
    CLEANUP(string_free) char *key = key_of(action, path);
    if (supervisor_link->refused.count >= SUPERVISOR_LINK_MAX_REFUSALS || is_optional(path) ||
        !map_add(&supervisor_link->refused, key))
        return;

    struct error err = {0};
    if (why)
        path_judge_refuse(judge, action, path, why, &err);
    else if (path_judge_require(judge, action, path, &err) == 0)
        return;
    json_t *body = describe(judge, action, path);
    json_put(body, "reason", json_bytes(err.message));
    json_put(body, "grantable", json_boolean(err.grantable));
    json_put(body, "quiet", json_boolean(audience == REFUSAL_REPORT_ONLY));
    channel_send(supervisor_link->channel, "refused", body);
}

static size_t tag_of(struct supervisor_link *supervisor_link, const char *key)
{
    const struct map_value *known = map_find(&supervisor_link->tags, key);
    if (known)
        return known->number;
    map_at(&supervisor_link->tags, key)->number = supervisor_link->asked_count;
    *APPEND(supervisor_link->asked, supervisor_link->asked_count) = QUESTION_CLOSED;
    return supervisor_link->asked_count - 1;
}

int supervisor_link_ask(struct supervisor_link *supervisor_link, struct path_judge *judge,
                        enum action action, const char *path, const struct system_call *call)
{
    CLEANUP(string_free) char *key = key_of(action, path);
    if (supervisor_link->asked_count >= MAX_QUESTIONS && !map_find(&supervisor_link->tags, key))
        return EACCES;
    size_t tag = tag_of(supervisor_link, key);
    if (supervisor_link->asked[tag] >= QUESTION_ALLOWED)
        return supervisor_link->asked[tag] == QUESTION_ALLOWED ? 0 : EACCES;
    if (supervisor_link->held_count >= MAX_HELD_CALLS)
        return EAGAIN;

    *APPEND(supervisor_link->held, supervisor_link->held_count) = (struct held_call){*call, tag};
    if (supervisor_link->asked[tag] == QUESTION_CLOSED) {
        json_t *body = describe(judge, action, path);
        const struct cursor *cursor = path_judge_look(judge, path);
        json_put(body, "not_personal", json_boolean(!cursor_is_personal(cursor)));
        json_put(body, "not_obeyed", json_boolean(!cursor->obeyed));
        json_put(body, "tag", json_integer((json_int_t)tag));
        channel_send(supervisor_link->channel, "ask", body);
    }
    supervisor_link->asked[tag] = QUESTION_OPEN;
    return CALL_ANSWERED;
}

void supervisor_link_hear_answer(struct supervisor_link *supervisor_link, size_t tag,
                                 enum ask_verdict verdict,
                                 void (*resume)(void *context, const struct system_call *call),
                                 void *context)
{
    if (tag >= supervisor_link->asked_count)
        return;
    supervisor_link->asked[tag] = verdict == ASK_ALLOWED ? QUESTION_ALLOWED : QUESTION_REFUSED;

    /* A call that goes on may be held again, for another path. */
    struct held_call *held = TAKE(supervisor_link->held);
    size_t count = supervisor_link->held_count;
    supervisor_link->held_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (held[i].tag == tag)
            resume(context, &held[i].call);
        else
            *APPEND(supervisor_link->held, supervisor_link->held_count) = held[i];
    }
    free(held);
    if (verdict == ASK_UNANSWERED)
        supervisor_link->asked[tag] = QUESTION_CLOSED;
}

void supervisor_link_heed_signals(struct supervisor_link *supervisor_link)
{
    if (supervisor_link->held_count == 0 ||
        clock_steady_ms() - supervisor_link->heeded_ms < SUPERVISOR_LINK_HEED_MS)
        return;
    for (size_t i = supervisor_link->held_count; i-- > 0;)
        if (call_yield_to_signal(&supervisor_link->held[i].call))
            supervisor_link->held[i] = supervisor_link->held[--supervisor_link->held_count];
    supervisor_link->heeded_ms = clock_steady_ms();
}

static void forget(struct supervisor_link *supervisor_link, enum question_state answer)
{
    for (size_t i = 0; i < supervisor_link->asked_count; i++)
        if (supervisor_link->asked[i] == answer)
            supervisor_link->asked[i] = QUESTION_CLOSED;
}

void supervisor_link_forget_refusals(struct supervisor_link *supervisor_link)
{
    map_done(&supervisor_link->refused);
    forget(supervisor_link, QUESTION_REFUSED);
}

void supervisor_link_forget_approvals(struct supervisor_link *supervisor_link)
{
    forget(supervisor_link, QUESTION_ALLOWED);
}

static bool is_awaited(const struct supervisor_link *supervisor_link, size_t tag)
{
    for (size_t i = 0; i < supervisor_link->held_count; i++)
        if (supervisor_link->held[i].tag == tag && call_still_waits(&supervisor_link->held[i].call))
            return true;
    return false;
}

void supervisor_link_withdraw_deserted(struct supervisor_link *supervisor_link)
{
    CLEANUP(strings_done) struct strings keys = {0};
    map_keys(&supervisor_link->tags, &keys);
    for (size_t i = 0; i < keys.count; i++) {
        size_t tag = map_find(&supervisor_link->tags, keys.items[i])->number;
        if (supervisor_link->asked[tag] != QUESTION_OPEN || is_awaited(supervisor_link, tag))
            continue;
        channel_send(supervisor_link->channel, "withdrawn",
                     json_pack("{s:I}", "tag", (json_int_t)tag));
        /* An answer may be on its way, and must not serve the next who asks. */
        map_remove(&supervisor_link->tags, keys.items[i]);
    }
}
