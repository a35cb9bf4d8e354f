/*
 * What the guard says to the supervisor, and the calls that wait for an answer.
 *
 *   to the guard:   grant [file], round [file], answer {tag, verdict}, finish
 *   from the guard: refused {action, resource, reason, grantable, quiet}, notice {text},
 *                   ask {tag, action, resource}, withdrawn {tag}, round {saved, needless}, done
 * {saved}
 */
#pragma once

#include "base/json.h"
#include "base/map.h"
#include "executor/guard/calls/call.h"
#include "executor/lease/asks.h"
#include "policy/decide/path_judge.h"

/* A run reports so many refusals. Later ones fail just the same. */
#define VOICE_MAX_REFUSALS 100
#define VOICE_HEED_MS 100

struct held_call {
    struct call call;
    size_t tag;
};

/* Set `channel`, and leave the rest zero. */
struct voice {
    int channel;
    struct map refused;
    struct map tags; /* of what has been asked for: each is an index in `asked` */
    enum question_state {
        QUESTION_CLOSED,
        QUESTION_OPEN,
        QUESTION_ALLOWED,
        QUESTION_REFUSED
    } *
        asked;
    size_t asked_count;
    struct held_call *held;
    size_t held_count;
    int64_t heeded_ms; /* by clock_steady_ms() */
};

PRINTF(2, 3) void voice_notice(struct voice *voice, const char *format, ...);

enum voice_volume { VOICE_ALOUD, VOICE_REPORT_ONLY };

/* Names a refusal of the absolute `path`, once. With a NULL `why`, the judge gives the reason. */
void voice_refuse(struct voice *voice, struct path_judge *judge, enum action action,
                  const char *path, const char *why, enum voice_volume volume);

/* For what the judge says needs approval. Gives 0 if it has one, and else a handler's result. */
MUST_USE int voice_ask(struct voice *voice, struct path_judge *judge, enum action action,
                       const char *path, const struct call *call);

/* Takes an answer, and hands `resume` each call that waited for it. */
void voice_hear_answer(struct voice *voice, size_t tag, enum ask_verdict verdict,
                       void (*resume)(void *context, const struct call *call), void *context);

/* While calls are held, call this now and then: it lets go of those that a signal waits for. */
void voice_heed_signals(struct voice *voice);

/* After the grant has changed, and in a session's rounds: what was refused is new again. */
void voice_forget_refusals(struct voice *voice);

/* Before a session's command: what was approved for an earlier one must be asked again. */
void voice_forget_approvals(struct voice *voice);

/* In a session's rounds: withdraws each ask for which no call waits any more. */
void voice_withdraw_deserted(struct voice *voice);
