#include "cli/run/running.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/approvals/approvals.h"
#include "cli/kit/output.h"
#include "cli/run/report_file.h"
#include "cli/token/mint.h"
#include "client/ask.h"

int running_check_flags(const struct arguments *arguments, struct error *err)
{
    if (arguments_number(arguments, "--ask-timeout", 0) > ASK_TIMEOUT_MAX_MS)
        return error_set(err, ERR_USAGE, "--ask-timeout may be at most 1d");

    if (arguments_have(arguments, "--standing") && !arguments_have(arguments, "--report") &&
        !arguments_have(arguments, "--json"))
        return error_set(err, ERR_USAGE, "--standing has no effect without --report or --json");

    const char *token_file = arguments_text(arguments, "--token-file");
    if (token_file && strcmp(token_file, "-") == 0)
        return error_set(err, ERR_USAGE,
                         "standard input is the command's; pass the token in a file or WRIT_TOKEN");
    return 0;
}

struct run_options running_options(const struct arguments *arguments, const char *token)
{
    return (struct run_options){
        .token = token,
        .worktree = arguments_text(arguments, "--worktree"),
        .backend = arguments_text(arguments, "--backend"),
        .team = arguments_text(arguments, "--team"),
        .join = arguments_text(arguments, "--join"),
        .timeout_ms = arguments_number(arguments, "--timeout", 0),
        .detach = arguments_have(arguments, "--detach"),
        .force = arguments_have(arguments, "--force") || arguments_have(arguments, "--yolo") ||
                 arguments_have(arguments, "--dangerously-skip-permissions"),
        .trace = arguments_have(arguments, "--trace"),
        .standing = arguments_have(arguments, "--standing"),
        .failure_log = arguments_text(arguments, "--failure-log"),
        .no_setup = arguments_have(arguments, "--no-setup"),
        .ask.never_wait = arguments_have(arguments, "--no-ask"),
        .ask.timeout_ms = arguments_number(arguments, "--ask-timeout", 0),
    };
}

int running_mint(struct session *session, json_t *request, json_t **out, struct error *err)
{
    json_put(request, "single_run", json_true());
    session->told_of_trust = true; /* by the run */
    if (mint_token(session, request, out, err) == 0)
        return 0;
    /* A path that another token owns is a refusal, not a failure to start. */
    err->code = err->code == ERR_CONFLICT ? ERR_DENIED : err->code;
    return -1;
}

struct run_result running_execute(const struct arguments *arguments, struct session *session,
                                  const struct run_options *options)
{
    if (session) {
        secret_free(&session->token);
        client_disconnect(session->client);
    }
    return run_execute(options, arguments_have(arguments, "--no-prompt") ? NULL : &approver_admin);
}

void running_print_report(const struct arguments *arguments, const struct run_result *result)
{
    const json_t *report = result->report;
    if (arguments_have(arguments, "--detach")) {
        if (!output_json(arguments, report) && result->ending.outcome == OUTCOME_DETACHED)
            text_print(stdout, "%s\n", result->run);
    } else if (arguments_have(arguments, "--json")) {
        CLEANUP(buf_done) struct buf line = {0};
        json_write_line(&line, report);
        /* The command's own last line may lack its end. */
        fprintf(stderr, "\n%s", buf_text(&line));
    }
}

int running_report(const struct arguments *arguments, const struct error *fault,
                   struct run_result (*execute)(const struct arguments *arguments))
{
    struct error err;
    CLEANUP(report_file_close) struct report_file file = {.fd = -1};
    if (report_file_open(arguments_text(arguments, "--report"), &file, &err) < 0 && !fault)
        fault = &err;
    CLEANUP(run_result_done)
    struct run_result result = fault ? run_abandon(fault) : execute(arguments);

    bool written = report_file_write(&file, result.report, &err) == 0;
    if (!written)
        output_failure(&err, false);
    running_print_report(arguments, &result);
    if (output_flush(&err) < 0) {
        output_failure(&err, false);
        written = false;
    }
    return result.status == 0 && !written ? RUN_NOT_STARTED : result.status;
}
