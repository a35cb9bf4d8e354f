#include "executor/guard/voice.h"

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

void voice_notice(struct voice *voice, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    CLEANUP(string_free) char *text = xvasprintf(format, arguments);
    va_end(arguments);
    channel_send(voice->channel, "notice", json_pack("{s:o}", "text", json_bytes(text)));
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

void voice_refuse(struct voice *voice, struct path_judge *judge, enum action action,
                  const char *path, const char *why, enum voice_volume volume)
{
    CLEANUP(string_free) char *key = key_of(action, path);
    if (voice->refused.count >= VOICE_MAX_REFUSALS || is_optional(path) ||
        !map_add(&voice->refused, key))
        return;

    struct error err = {0};
    if (why)
        path_judge_refuse(judge, action, path, why, &err);
    else if (path_judge_require(judge, action, path, &err) == 0)
        return;
    json_t *body = describe(judge, action, path);
    json_put(body, "reason", json_bytes(err.message));
    json_put(body, "grantable", json_boolean(err.grantable));
    json_put(body, "quiet", json_boolean(volume == VOICE_REPORT_ONLY));
    channel_send(voice->channel, "refused", body);
}

static size_t tag_of(struct voice *voice, const char *key)
{
    const struct map_value *known = map_find(&voice->tags, key);
    if (known)
        return known->number;
    map_at(&voice->tags, key)->number = voice->asked_count;
    *APPEND(voice->asked, voice->asked_count) = QUESTION_CLOSED;
    return voice->asked_count - 1;
}

int voice_ask(struct voice *voice, struct path_judge *judge, enum action action, const char *path,
              const struct call *call)
{
    CLEANUP(string_free) char *key = key_of(action, path);
    if (voice->asked_count >= MAX_QUESTIONS && !map_find(&voice->tags, key))
        return EACCES;
    size_t tag = tag_of(voice, key);
    if (voice->asked[tag] >= QUESTION_ALLOWED)
        return voice->asked[tag] == QUESTION_ALLOWED ? 0 : EACCES;
    if (voice->held_count >= MAX_HELD_CALLS)
        return EAGAIN;

    *APPEND(voice->held, voice->held_count) = (struct held_call){*call, tag};
    if (voice->asked[tag] == QUESTION_CLOSED) {
        json_t *body = describe(judge, action, path);
        const struct cursor *cursor = path_judge_look(judge, path);
        json_put(body, "not_personal", json_boolean(!cursor_is_personal(cursor)));
        json_put(body, "not_obeyed", json_boolean(!cursor->obeyed));
        json_put(body, "tag", json_integer((json_int_t)tag));
        channel_send(voice->channel, "ask", body);
    }
    voice->asked[tag] = QUESTION_OPEN;
    return CALL_ANSWERED;
}

void voice_hear_answer(struct voice *voice, size_t tag, enum ask_verdict verdict,
                       void (*resume)(void *context, const struct call *call), void *context)
{
    if (tag >= voice->asked_count)
        return;
    voice->asked[tag] = verdict == ASK_ALLOWED ? QUESTION_ALLOWED : QUESTION_REFUSED;

    /* A call that goes on may be held again, for another path. */
    struct held_call *held = TAKE(voice->held);
    size_t count = voice->held_count;
    voice->held_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (held[i].tag == tag)
            resume(context, &held[i].call);
        else
            *APPEND(voice->held, voice->held_count) = held[i];
    }
    free(held);
    if (verdict == ASK_UNANSWERED)
        voice->asked[tag] = QUESTION_CLOSED;
}

void voice_heed_signals(struct voice *voice)
{
    if (voice->held_count == 0 || clock_steady_ms() - voice->heeded_ms < VOICE_HEED_MS)
        return;
    for (size_t i = voice->held_count; i-- > 0;)
        if (call_yield_to_signal(&voice->held[i].call))
            voice->held[i] = voice->held[--voice->held_count];
    voice->heeded_ms = clock_steady_ms();
}

static void forget(struct voice *voice, enum question_state answer)
{
    for (size_t i = 0; i < voice->asked_count; i++)
        if (voice->asked[i] == answer)
            voice->asked[i] = QUESTION_CLOSED;
}

void voice_forget_refusals(struct voice *voice)
{
    map_done(&voice->refused);
    forget(voice, QUESTION_REFUSED);
}

void voice_forget_approvals(struct voice *voice)
{
    forget(voice, QUESTION_ALLOWED);
}

static bool is_awaited(const struct voice *voice, size_t tag)
{
    for (size_t i = 0; i < voice->held_count; i++)
        if (voice->held[i].tag == tag && call_still_waits(&voice->held[i].call))
            return true;
    return false;
}

void voice_withdraw_deserted(struct voice *voice)
{
    CLEANUP(strings_done) struct strings keys = {0};
    map_keys(&voice->tags, &keys);
    for (size_t i = 0; i < keys.count; i++) {
        size_t tag = map_find(&voice->tags, keys.items[i])->number;
        if (voice->asked[tag] != QUESTION_OPEN || is_awaited(voice, tag))
            continue;
        channel_send(voice->channel, "withdrawn", json_pack("{s:I}", "tag", (json_int_t)tag));
        /* An answer may be on its way, and must not serve the next who asks. */
        map_remove(&voice->tags, keys.items[i]);
    }
}
