#include "base/text.h"
#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "cli/run/running.h"
#include "executor/frontend/log_view.h"

static int fail(const struct arguments *arguments, const struct error *cause)
{
    output_failure(cause, arguments_have(arguments, "--json"));
    return RUN_NOT_STARTED;
}

static int run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(run_log_done) struct run_log log = RUN_LOG_INIT;
    CLEANUP(run_result_done) struct run_result result = {0};
    if (run_reach_log(arguments->operands.items[0], &log, err) < 0 ||
        log_view_show(&log, LOG_ATTACH, &result, err) < 0)
        return -1;
    if (!result.report) {
        text_print(stderr, "\nwrit: the run goes on; to come back: writ attach %s\n",
                   json_peek_text(log.record, "run"));
        return STATUS_DONE;
    }
    /* Every other message is in the log. */
    if (!result.run)
        text_print(stderr, "writ: %s\n", result.ending.message);
    running_print_report(arguments, &result);
    return result.status;
}

const struct verb verb_attach = {
    .name = "attach",
    .summary = "Join a detached run, and exit with its status",
    .details = "It shows the last lines and all that follows, and passes signals on. With a run\n"
               "that has --tty, it passes keys too. Ctrl-] leaves the run going.\n",
    .examples = "run=$(writ run --detach --token-file web.jwt -- npm test)\n"
                "writ attach \"$run\"\n",
    .syntax = {"RUN", 1, .max_operands = 1},
    .run = run,
    .fail = fail,
};
