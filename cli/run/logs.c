#include "cli/kit/verb.h"
#include "executor/frontend/log_view.h"
#include "executor/run/run.h"

static const struct flag flags[] = {
    {"--follow", FLAG_SWITCH, NULL, "go on until the run ends"},
    {0},
};

static int run(const struct arguments *arguments, struct error *err)
{
    if (arguments_have(arguments, "--json"))
        return error_set(
            err, ERR_USAGE,
            "a log is the command's own output; for the run's report, use: writ attach RUN --json");
    CLEANUP(run_log_done) struct run_log log = RUN_LOG_INIT;
    CLEANUP(run_result_done) struct run_result result = {0};
    if (run_reach_log(arguments->operands.items[0], &log, err) < 0 ||
        log_view_show(&log, arguments_have(arguments, "--follow") ? LOG_FOLLOW : LOG_PRINT, &result,
                      err) < 0)
        return -1;
    return STATUS_DONE;
}

const struct verb verb_logs = {
    .name = "logs",
    .summary = "Print the output of a detached run",
    .details = "The run may have ended. The start of an id is enough.\n",
    .examples = "run=$(writ run --detach --token-file web.jwt -- npm test)\n"
                "writ logs \"$run\" --follow\n",
    .syntax = {"RUN", 1, 1, .flags = {flags}},
    .run = run,
};
