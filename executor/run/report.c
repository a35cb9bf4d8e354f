#include "executor/run/report.h"

#include "executor/run/run.h"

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
    [OUTCOME_DETACHED] = {"detached", 0},
};

json_t *report_new(void)
{
    return json_pack("{s:s, s:i, s:n, s:n, s:n, s:{s:s}, s:[], s:[], s:[], s:{s:i, s:i, s:i, s:i}}",
                     "outcome", outcomes[OUTCOME_NOT_STARTED].name, "exit", RUN_NOT_STARTED,
                     "command_exit", "message", "backend", "publish", "status", "nothing",
                     "denials", "hosts", "ports", "usage", "wall_ms", 0, "user_ms", 0, "system_ms",
                     0, "max_rss_kb", 0);
}

void report_conclude(json_t *report, enum outcome outcome, const char *message)
{
    json_int_t status = outcomes[outcome].exit;
    if (status == COMMANDS_OWN)
        status = json_integer_value(json_object_get(report, "command_exit"));
    json_put(report, "outcome", json_string(outcomes[outcome].name));
    json_put(report, "exit", json_integer(status));
    json_put(report, "message", json_bytes(message));
}

void report_failure(json_t *report, const struct error *cause)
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
        report_conclude(report, OUTCOME_REFUSED, cause->message);
        break;
    default:
        report_conclude(report, OUTCOME_NOT_STARTED, cause->message);
    }
}

void report_command(json_t *report, const struct sandbox_end *end, int64_t wall_ms)
{
    json_put(report, "command_exit", json_integer(end->status));
    json_t *usage = json_object_get(report, "usage");
    json_put(usage, "wall_ms", json_integer(wall_ms));
    json_put(usage, "user_ms", json_integer(end->usage.user_ms));
    json_put(usage, "system_ms", json_integer(end->usage.system_ms));
    json_put(usage, "max_rss_kb", json_integer(end->usage.max_rss_kb));
}

json_t *report_denial_new(const char *action, const char *resource, const char *reason)
{
    return json_pack("{s:o, s:o, s:o}", "action", json_bytes(action), "resource",
                     json_bytes(resource), "reason", json_bytes(reason));
}

void report_denial(json_t *report, const char *action, const char *resource, const char *reason)
{
    json_array_append_new(json_object_get(report, "denials"),
                          report_denial_new(action, resource, reason));
}

int report_exit(const json_t *report)
{
    const json_t *status = json_object_get(report, "exit");
    return json_is_integer(status) ? (int)json_integer_value(status) : RUN_NOT_STARTED;
}
