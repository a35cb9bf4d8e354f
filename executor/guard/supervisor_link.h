/*
 * What the guard says to the supervisor, and the calls that wait for an answer.
 *
 *   to the guard:   grant [file], round [file], answer {tag, verdict}, finish
 *   from the guard: refused {action, resource, reason, grantable, quiet}, notice {text},
 *                   ask {tag, action, resource}, withdrawn {tag}, round {saved, needless},
 *                   done {saved}
 */
#pragma once

#include "base/json.h"
#include "base/map.h"
#include "executor/guard/calls/call.h"
#include "executor/lease/asks.h"
#include "policy/decide/path_judge.h"

/* A run reports so many refusals. Later ones fail just the same. */
#define SUPERVISOR_LINK_MAX_REFUSALS 100
#define SUPERVISOR_LINK_HEED_MS 100

struct held_call {
    struct system_call call;
    size_t tag;
};

enum question_state { QUESTION_CLOSED, QUESTION_OPEN, QUESTION_ALLOWED, QUESTION_REFUSED };

/* Set `channel`, and leave the rest zero. */
struct supervisor_link {
    int channel;
    struct map refused;
    struct map tags; /* of what has been asked for: each is an index in `asked` */
    enum question_state *asked;
    size_t asked_count;
    struct held_call *held;
    size_t held_count;
    int64_t heeded_ms; /* by clock_steady_ms() */
};

PRINTF(2, 3)
void supervisor_link_notice(struct supervisor_link *supervisor_link, const char *format, ...);

enum refusal_audience { REFUSAL_SHOWN, REFUSAL_REPORT_ONLY };

/* Names a refusal of the absolute `path`, once. With a NULL `why`, the judge gives the reason. */
void supervisor_link_refuse(struct supervisor_link *supervisor_link, struct path_judge *judge,
                            enum action action, const char *path, const char *why,
                            enum refusal_audience audience);

/* For what the judge says needs approval. Gives 0 if it has one, and else a handler's result. */
MUST_USE int supervisor_link_ask(struct supervisor_link *supervisor_link, struct path_judge *judge,
                                 enum action action, const char *path,
                                 const struct system_call *call);

/* Takes an answer, and hands `resume` each call that waited for it. */
void supervisor_link_hear_answer(struct supervisor_link *supervisor_link, size_t tag,
                                 enum ask_verdict verdict,
                                 void (*resume)(void *context, const struct system_call *call),
                                 void *context);

/* While calls are held, call this now and then: it lets go of those that a signal waits for. */
void supervisor_link_heed_signals(struct supervisor_link *supervisor_link);

/* After the grant has changed, and in a session's rounds: what was refused is new again. */
void supervisor_link_forget_refusals(struct supervisor_link *supervisor_link);

/* Before a session's command: what was approved for an earlier one must be asked again. */
void supervisor_link_forget_approvals(struct supervisor_link *supervisor_link);

/* In a session's rounds: withdraws each ask for which no call waits any more. */
void supervisor_link_withdraw_deserted(struct supervisor_link *supervisor_link);
