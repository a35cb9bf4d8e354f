#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/approvals.h"
#include "cli/mint.h"
#include "cli/output.h"
#include "cli/report_file.h"
#include "cli/verb.h"
#include "client/ask.h"
#include "executor/run/run.h"

static const struct flag flags[] = {
    {"-c", FLAG_TEXT, "LINE", "run a shell line, in place of COMMAND"},
    {"--worktree", FLAG_TEXT, "NAME", "where to run; a missing one is created"},
    {"--timeout", FLAG_DURATION, "TIME", "stop the command after this long"},
    {"--report", FLAG_TEXT, "FILE", "write a JSON report, whatever happens"},
    {"--backend", FLAG_TEXT, "NAME",
     "native, bubblewrap, landlock, container or none; default: one that works"},
    {"--team", FLAG_TEXT, "NAME", "mount this team's shared directory at $WRIT_TEAM_DIR"},
    {"--join", FLAG_TEXT, "RUN", "share the loopback of a live run"},
    {"--home-seed", FLAG_LIST, "PATH", "copy a file or folder into the private home"},
    {"--detach", FLAG_SWITCH, NULL, "print the run's id and leave it running"},
    {"--trace", FLAG_SWITCH, NULL, "watch reads too, and list the rights that the command lacked"},
    {"--no-setup", FLAG_SWITCH, NULL, "leave out the setup of writ.json"},
    {"--ask-timeout", FLAG_DURATION, "TIME", "how long to wait for an approval; default: 5m"},
    {"--no-ask", FLAG_SWITCH, NULL, "refuse at once what would need approval"},
    {"--no-prompt", FLAG_SWITCH, NULL, "wait in the queue for approval, even at a terminal"},
    {"--force", FLAG_SWITCH, NULL, "skip the token's own asks; needs force:*"},
    {"--yolo", FLAG_SWITCH, NULL, "the same as --force"},
    {"--dangerously-skip-permissions", FLAG_SWITCH, NULL, "the same as --force"},
    {"--as", FLAG_TEXT, "ACTOR", "mint a token for this run alone, with the flags below"},
    {0},
};

static int check_usage(const struct arguments *arguments, struct error *err)
{
    bool has_line = arguments_have(arguments, "-c");
    if (has_line && arguments->operands.count > 0)
        return error_set(err, ERR_USAGE, "give -c LINE or a command, not both; quote the line");
    if (!has_line && arguments->operands.count == 0)
        return error_set(err, ERR_USAGE, "expected a command: writ run -- COMMAND, or -c LINE");

    if (arguments_number(arguments, "--ask-timeout", 0) > ASK_TIMEOUT_MAX_MS)
        return error_set(err, ERR_USAGE, "--ask-timeout may be at most 1d");

    const char *token_file = arguments_text(arguments, "--token-file");
    if (token_file && strcmp(token_file, "-") == 0)
        return error_set(err, ERR_USAGE,
                         "standard input is the command's; pass the token in a file or WRIT_TOKEN");

    for (size_t i = 0; i < arguments->count && !arguments_have(arguments, "--as"); i++) {
        const struct flag *flag = arguments->given[i].flag;
        if (flag == flag_find(mint_flags, span_of(flag->name)))
            return error_set(err, ERR_USAGE, "%s describes a new token, so it needs --as ACTOR",
                             flag->name);
    }
    return 0;
}

static struct run_result execute(const struct arguments *arguments, const char *token)
{
    CLEANUP(strings_done) struct strings home_seeds = {0};
    arguments_list(arguments, "--home-seed", &home_seeds);
    struct run_options options = {
        .token = token,
        .command = arguments->operands,
        .shell = arguments_text(arguments, "-c"),
        .worktree = arguments_text(arguments, "--worktree"),
        .backend = arguments_text(arguments, "--backend"),
        .team = arguments_text(arguments, "--team"),
        .join = arguments_text(arguments, "--join"),
        .home_seeds = home_seeds,
        .timeout_ms = arguments_number(arguments, "--timeout", 0),
        .detach = arguments_have(arguments, "--detach"),
        .force = arguments_have(arguments, "--force") || arguments_have(arguments, "--yolo") ||
                 arguments_have(arguments, "--dangerously-skip-permissions"),
        .trace = arguments_have(arguments, "--trace"),
        .no_setup = arguments_have(arguments, "--no-setup"),
        .ask.never_wait = arguments_have(arguments, "--no-ask"),
        .ask.timeout_ms = arguments_number(arguments, "--ask-timeout", 0),
    };
    return run_execute(&options, arguments_have(arguments, "--no-prompt") ? NULL : &approver_admin);
}

static struct run_result execute_as(const struct arguments *arguments, struct session *session,
                                    const char *actor)
{
    struct error err;
    CLEANUP(json_free) json_t *minted = NULL;
    CLEANUP(json_free) json_t *request = mint_request_from_flags(arguments, actor);
    json_put(request, "single_run", json_true());
    mint_request_cover(request, arguments_number(arguments, "--timeout", 0) +
                                    arguments_number(arguments, "--ask-timeout", 0));
    session->told_of_trust = true; /* by the run */
    if (mint_token(session, request, &minted, &err) < 0) {
        /* A path that another token owns is a refusal, not a failure to start. */
        err.code = err.code == ERR_CONFLICT ? ERR_DENIED : err.code;
        return run_abandon(&err);
    }

    /* The executor forks, and has no business with the parent's token or connection. */
    secret_free(&session->token);
    client_disconnect(session->client);
    struct run_result result = execute(arguments, json_peek_text(minted, "token"));
    if (!result.run)
        mint_withdraw(session, minted, "its run did not start");
    /* A refusal's advice to grant the token more comes too late for one that lasts a single run. */
    if (result.grantable)
        fputs("writ: that token ended with its run; in place of a grant, run again with "
              "--allow RIGHT\n",
              stderr);
    return result;
}

static struct run_result authenticate_and_execute(const struct arguments *arguments)
{
    struct error err;
    const char *actor = arguments_text(arguments, "--as");
    CLEANUP(session_done) struct session session = {0};
    if (check_usage(arguments, &err) < 0 ||
        session_open(arguments, actor ? FALLBACK_ADMIN : FALLBACK_NONE, &session, &err) < 0)
        return run_abandon(&err);
    return actor ? execute_as(arguments, &session, actor) : execute(arguments, session.token);
}

/* Standard output is the command's, unless that was detached. */
static void print_report(const struct arguments *arguments, const struct run_result *result)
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

/* `fault` is what was wrong with the command line, or NULL. */
static int run_and_report(const struct arguments *arguments, const struct error *fault)
{
    struct error err;
    CLEANUP(report_file_close) struct report_file file = {.fd = -1};
    if (report_file_open(arguments_text(arguments, "--report"), &file, &err) < 0 && !fault)
        fault = &err;
    CLEANUP(run_result_done)
    struct run_result result = fault ? run_abandon(fault) : authenticate_and_execute(arguments);

    bool written = report_file_write(&file, result.report, &err) == 0;
    if (!written)
        output_failure(&err, false);
    print_report(arguments, &result);
    if (output_flush(&err) < 0) {
        output_failure(&err, false);
        written = false;
    }
    return result.status == 0 && !written ? RUN_NOT_STARTED : result.status;
}

static int run(const struct arguments *arguments, struct error *err)
{
    (void)err;
    return run_and_report(arguments, NULL);
}

const struct verb verb_run = {
    .name = "run",
    .summary = "Run a command in a sandbox, and publish its commits",
    .details =
        "It exits with the command's status, or: 123, its commits were refused; 124, it was\n"
        "stopped; 125, it could not start; 126, it was refused; 127, it was not found.\n",
    .examples =
        "writ run --as api --worktree api --own 'src/api/**' -c 'make && git commit -am Fix'\n"
        "writ run --token-file web.jwt --timeout 10m -- npm test\n",
    .syntax = {"[--] COMMAND...", 0, OPERANDS_UNLIMITED, true, {flags, mint_flags}},
    .leaves_files = true,
    .run = run,
    .fail = run_and_report,
};
