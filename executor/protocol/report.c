#include "executor/protocol/report.h"

#include "base/alloc.h"
#include <sys/param.h>

#define STATUS_MAX 255

int report_exit(const struct report *report)
{
    int status =
        outcome_status(report->ending.outcome, report->command ? report->command->status : 0);
    return (status == 0 && report->commits_refused) || report->commit_stopped ? RUN_COMMITS_REFUSED
                                                                              : status;
}

static json_t *usage_to_json(const struct report *report)
{
    struct sandbox_usage usage =
        report->command ? report->command->usage : (struct sandbox_usage){0};
    return json_pack("{s:I, s:I, s:I, s:I}", "wall_ms", (json_int_t)report->wall_ms, "user_ms",
                     (json_int_t)usage.user_ms, "system_ms", (json_int_t)usage.system_ms,
                     "max_rss_kb", (json_int_t)usage.max_rss_kb);
}

static json_t *enforced_limits_to_json(const struct report *report)
{
    static const char *const names[] = {
        [LIMITER_CGROUP] = "cgroup",
        [LIMITER_RLIMIT] = "rlimit",
        [LIMITER_BOTH] = "cgroup+rlimit",
        [LIMITER_BACKEND] = "backend",
    };
    json_t *limits = limits_to_json(&report->limits);
    json_put(limits, "enforced_by", json_string(names[report->limiter]));
    return limits;
}

static json_t *publish_to_json(const struct publication *publication, size_t most)
{
    json_t *out = publication_to_json(publication, most);
    json_put_omitted(out, "commits", publication->commits.count);
    json_put_omitted(out, "paths", publication->paths.count);
    return out;
}

json_t *report_to_json(const struct report *report, size_t most)
{
    json_t *out = json_object();
    json_put(out, "outcome", json_string(outcome_name(report->ending.outcome)));
    json_put(out, "exit", json_integer(report_exit(report)));
    json_put(out, "command_exit",
             report->command ? json_integer(report->command->status) : json_null());
    json_put(out, "message", json_bytes(report->ending.message));
    json_put(out, "backend", json_bytes(report->backend));
    json_put(out, "publish", publish_to_json(&report->publication, most));
    json_put(out, "denials", denials_to_json(&report->denials, most));
    json_put_omitted(out, "denials", report->denials.count);
    json_put(out, "file_guard", json_bytes(report->file_guard));
    json_put(
        out, "lost",
        json_from_strings(&(struct strings){report->lost.items, MIN(report->lost.count, most)}));
    json_put_omitted(out, "lost", report->lost.count);
    if (report->leftover_work)
        json_put(out, "standing", leftover_work_to_json(report->leftover_work, most));
    traffic_put(&report->traffic, most, out);
    json_put(out, "usage", usage_to_json(report));
    json_put_optional(out, "token", report->token);
    json_put_optional(out, "backend_reason", report->backend_reason);
    json_put_optional(out, "worktree", report->worktree);
    json_put_optional(out, "run", report->run);
    if (report->limiter != LIMITER_NONE)
        json_put(out, "limits", enforced_limits_to_json(report));
    json_put_optional(out, "log", report->log);
    json_put_optional(out, "session", report->session);
    json_put_optional(out, "session_run", report->session_run);
    json_put_optional(out, "directory", report->directory);
    if (report->session_run && report->command)
        json_put(out, "left_processes", json_boolean(report->command->left_processes));
    return out;
}

void report_done(struct report *report)
{
    denials_done(&report->denials);
}

struct run_result run_result_of(const struct report *report)
{
    return (struct run_result){
        .status = report_exit(report),
        .ending = ending_new(report->ending.outcome, report->ending.message),
        .run = xstrdup_optional(report->run),
        .grantable = denials_any_grantable(&report->denials),
        .goes_on = report->ending.outcome == OUTCOME_DETACHED ||
                   (report->command && report->command->left_processes),
        .report = report_to_json(report, SIZE_MAX),
    };
}

json_t *run_result_to_json(const struct run_result *result)
{
    return json_pack("{s:i, s:i, s:o, s:o, s:b, s:b, s:O}", "status", result->status, "outcome",
                     (int)result->ending.outcome, "message", json_bytes(result->ending.message),
                     "run", json_bytes(result->run), "grantable", result->grantable, "goes_on",
                     result->goes_on, "report", result->report);
}

int run_result_from_json(const json_t *body, struct run_result *out, struct error *err)
{
    CLEANUP(run_result_done) struct run_result result = {0};
    int64_t status = 0;
    int64_t outcome = 0;
    json_t *report = NULL;
    if (json_get_integer(body, "status", REQUIRED, 0, STATUS_MAX, &status, err) < 0 ||
        json_get_integer(body, "outcome", REQUIRED, 0, OUTCOME_DETACHED, &outcome, err) < 0 ||
        json_get_text(body, "message", OPTIONAL, &result.ending.message, err) < 0 ||
        json_get_text(body, "run", OPTIONAL, &result.run, err) < 0 ||
        json_get_bool(body, "grantable", REQUIRED, &result.grantable, err) < 0 ||
        json_get_bool(body, "goes_on", REQUIRED, &result.goes_on, err) < 0 ||
        json_get_member(body, "report", REQUIRED, JSON_OBJECT, &report, err) < 0)
        return error_wrap(err, "the supervisor's report");
    *out =
        (struct run_result){(int)status,      {(enum outcome)outcome, TAKE(result.ending.message)},
                            TAKE(result.run), result.grantable,
                            result.goes_on,   .report = json_incref(report)};
    return 0;
}

void run_result_done(struct run_result *result)
{
    ending_done(&result->ending);
    string_free(&result->run);
    json_free(&result->report);
}
