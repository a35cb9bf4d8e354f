#include "executor/protocol/outcome.h"

#include "base/alloc.h"

#define COMMANDS_OWN (-1)

static const struct {
    const char *name;
    int exit;
} outcomes[] = {
    [OUTCOME_NOT_STARTED] = {"not_started", RUN_NOT_STARTED},
    [OUTCOME_REFUSED] = {"refused", RUN_REFUSED},
    [OUTCOME_NOT_FOUND] = {"not_found", RUN_NOT_FOUND},
    [OUTCOME_EXITED] = {"exited", COMMANDS_OWN},
    [OUTCOME_SIGNALED] = {"signaled", COMMANDS_OWN},
    [OUTCOME_REVOKED] = {"revoked", RUN_STOPPED},
    [OUTCOME_EXPIRED] = {"expired", RUN_STOPPED},
    [OUTCOME_TIMED_OUT] = {"timed_out", RUN_STOPPED},
    [OUTCOME_KILLED] = {"killed", RUN_STOPPED},
    [OUTCOME_POLICY_CHANGED] = {"policy_changed", RUN_STOPPED},
    [OUTCOME_ABANDONED] = {"abandoned", RUN_STOPPED},
    [OUTCOME_CLOSED] = {"closed", 0},
    [OUTCOME_DETACHED] = {"detached", 0},
};

const char *outcome_name(enum outcome outcome)
{
    return outcomes[outcome].name;
}

int outcome_status(enum outcome outcome, int command_status)
{
    return outcomes[outcome].exit == COMMANDS_OWN ? command_status : outcomes[outcome].exit;
}

struct ending ending_new(enum outcome outcome, const char *message)
{
    return (struct ending){outcome, xstrdup_optional(message)};
}

struct ending ending_of_failure(const struct error *cause)
{
    switch (cause->code) {
    case ERR_MALFORMED:
    case ERR_BAD_SIGNATURE:
    case ERR_UNKNOWN_KEY:
    case ERR_EXPIRED:
    case ERR_REVOKED:
    case ERR_BAD_PROOF:
    case ERR_DENIED:
    case ERR_NEEDS_APPROVAL:
    case ERR_OVER_BUDGET:
        return ending_new(OUTCOME_REFUSED, cause->message);
    default:
        return ending_new(OUTCOME_NOT_STARTED, cause->message);
    }
}

struct ending ending_of_stop(enum outcome outcome, const char *reason)
{
    return (struct ending){outcome, xconcat(ENDING_STOPPED, reason)};
}

void ending_done(struct ending *ending)
{
    string_free(&ending->message);
}
