#include "executor/run/report.h"

#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "base/alloc.h"
#include "base/system/channel.h"
#include "executor/lease/decided.h"

/* The audit log gets this many entries of each list in a report. */
#define AUDITED_ENTRIES 20

static struct ending ending_of(const struct stage_results *results)
{
    if (!results->launched->sandbox)
        return results->launched->ending;
    if (!results->supervised->command)
        return (struct ending){OUTCOME_DETACHED, NULL};
    return results->published->overtaken ? results->published->ending : results->supervised->ending;
}

static const char *file_guard_mode(const struct stage_results *results)
{
    const struct plan_setting *setting = &results->prepared->setting;
    return !setting->isolated ? NULL : setting->guarded ? "live" : "mounts";
}

struct report run_report(const struct stage_results *results)
{
    const struct verified *verified = results->verified;
    const struct lease *lease = results->admitted->lease;
    struct report report = {
        .ending = ending_of(results),
        .command = results->supervised->command,
        .wall_ms = results->supervised->wall_ms,
        .run = lease && lease->grant ? lease->run : NULL,
        .token = verified->claims.id,
        .worktree = verified->worktree_name,
        .backend = verified->backend ? verified->backend->name : NULL,
        .backend_reason = verified->backend_reason,
        .log = detached_log(results->launched->detached),
        .limiter = results->prepared->limiter,
        .limits = verified->claims.limits,
        .file_guard = file_guard_mode(results),
        .lost = results->published->lost,
        .leftover_work =
            results->published->is_surveyed ? &results->published->leftover_work : NULL,
        .traffic = egress_traffic(results->prepared->egress),
        .publication = results->published->publication,
        .commit_stopped = results->published->commit_stopped,
        .commits_refused = results->published->commits_refused,
    };
    const struct session_client *session = results->prepared->session_client;
    report.session = results->order->session;
    if (session && session->entered) {
        report.session_run = json_peek_text(session->entered, "run");
        report.traffic = session->traffic;
    }
    if (results->order->cd == CD_KEEP && report.command && report.command->directory[0] == '/')
        report.directory = report.command->directory;
    denials_add_all(&report.denials, &results->admitted->denials);
    denials_add_all(&report.denials, &results->supervised->denials);
    denials_add_all(&report.denials, &results->published->denials);
    return report;
}

/* NULL if there is no run for the server to end. */
static json_t *describe_end(const struct stage_results *results)
{
    const struct lease *lease = results->admitted->lease;
    if (!lease || !lease->secret)
        return NULL;
    CLEANUP(report_done) struct report report = run_report(results);
    return json_pack("{s:o, s:o}", "report", report_to_json(&report, AUDITED_ENTRIES), "decided",
                     decided_in_report(&report));
}

void report_to_server(const struct stage_results *results)
{
    struct lease *lease = results->admitted->lease;
    CLEANUP(json_free) json_t *body = describe_end(results);
    struct error ignored;
    if (body && lease_call(lease, "finish", body, NULL, &ignored) == 0)
        secret_free(&lease->secret);
}

int report_post(const struct stage_results *results, const struct caller *caller)
{
    CLEANUP(json_free) json_t *body = caller->front >= 0 ? describe_end(results) : NULL;
    return body ? lease_post(results->admitted->lease, "finish", body) : -1;
}

void report_await_reply(const struct stage_results *results, const struct caller *caller, int reply)
{
    /* The server drops a request that is hung up on unread, and the front may be killed. */
    int timeout_ms = lease_timeout_ms(results->admitted->lease);
    int unread = 0;
    if (ioctl(reply, SIOCOUTQ, &unread) < 0 || unread > 0 ||
        !channel_send_fds(caller->front, "recording", json_pack("{s:i}", "timeout_ms", timeout_ms),
                          &reply, 1))
        poll(&(struct pollfd){reply, POLLIN, 0}, 1, timeout_ms);
}

void report_to_caller(const struct stage_results *results, const struct caller *caller)
{
    CLEANUP(report_done) struct report report = run_report(results);
    CLEANUP(run_result_done) struct run_result result = run_result_of(&report);
    if (caller->front >= 0)
        channel_send(caller->front, "report", run_result_to_json(&result));
    else if (report.ending.message)
        caller_notice(caller, "%s", report.ending.message);
    if (report.ending.outcome != OUTCOME_DETACHED)
        detached_finish(results->launched->detached, &result);
}
