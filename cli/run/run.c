#include <stdio.h>

#include "cli/kit/process.h"
#include "cli/kit/verb.h"
#include "cli/run/running.h"
#include "cli/token/mint.h"

static const struct flag flags[] = {
    {"-c", FLAG_TEXT, "LINE", "run a shell line, in place of COMMAND"},
    {"--worktree", FLAG_TEXT, "NAME", "where to run; a missing one is created"},
    {"--session", FLAG_TEXT, "NAME", "run in a sandbox that stays up for the next command"},
    {"--keep-cd", FLAG_SWITCH, NULL, "in a session, let the line's `cd` last"},
    {"--follow-cd", FLAG_SWITCH, NULL, "in a session, start where --keep-cd left off"},
    {"--end-with-caller", FLAG_SWITCH, NULL,
     "end a new session with the program that started this shell"},
    {"--timeout", FLAG_DURATION, "TIME", "stop the command after this long"},
    {"--report", FLAG_TEXT, "FILE", "write a JSON report, whatever happens"},
    {"--standing", FLAG_SWITCH, NULL, "add to the report what is left uncommitted or unpublished"},
    {"--failure-log", FLAG_TEXT, "FILE", "show an earlier try's log at $WRIT_FAILURE_LOG"},
    {"--backend", FLAG_TEXT, "NAME",
     "native, bubblewrap, landlock, container or none; default: one that works"},
    {"--team", FLAG_TEXT, "NAME", "mount this team's shared directory at $WRIT_TEAM_DIR"},
    {"--join", FLAG_TEXT, "RUN", "share the loopback of a live run"},
    {"--home-seed", FLAG_LIST, "PATH", "copy a file or folder into the private home"},
    {"--detach", FLAG_SWITCH, NULL, "print the run's id and leave it running"},
    {"--tty", FLAG_SWITCH, NULL, "give a detached command a terminal, for `writ attach`"},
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

static const struct {
    const char *flag;
    const char *needs;
} companions[] = {
    {"--keep-cd", "--session"},
    {"--follow-cd", "--session"},
    {"--end-with-caller", "--session"},
    {"--tty", "--detach"},
};

static int check_usage(const struct arguments *arguments, struct error *err)
{
    bool has_line = arguments_have(arguments, "-c");
    if (has_line && arguments->operands.count > 0)
        return error_set(err, ERR_USAGE, "give -c LINE or a command, not both; quote the line");
    if (!has_line && arguments->operands.count == 0)
        return error_set(err, ERR_USAGE, "expected a command: writ run -- COMMAND, or -c LINE");

    for (size_t i = 0; i < COUNT(companions); i++)
        if (arguments_have(arguments, companions[i].flag) &&
            !arguments_have(arguments, companions[i].needs))
            return error_set(err, ERR_USAGE, "%s has no effect without %s", companions[i].flag,
                             companions[i].needs);
    if (arguments_have(arguments, "--keep-cd") && arguments_have(arguments, "--follow-cd"))
        return error_set(err, ERR_USAGE, "give --keep-cd or --follow-cd, not both");
    if (arguments_have(arguments, "--session") && arguments_have(arguments, "--as"))
        return error_set(err, ERR_USAGE,
                         "a token from --as ends with its run, so it can have no --session; mint "
                         "one with `writ token mint`");

    for (size_t i = 0; i < arguments->count && !arguments_have(arguments, "--as"); i++) {
        const struct flag *flag = arguments->given[i].flag;
        if (flag == flag_find(mint_flags, span_of(flag->name)))
            return error_set(err, ERR_USAGE, "%s describes a new token, so it needs --as ACTOR",
                             flag->name);
    }
    return running_check_flags(arguments, err);
}

static struct run_result execute(const struct arguments *arguments, struct session *parent,
                                 const char *token)
{
    CLEANUP(strings_done) struct strings home_seeds = {0};
    arguments_list(arguments, "--home-seed", &home_seeds);
    struct run_options options = running_options(arguments, token);
    options.command = arguments->operands;
    options.shell = arguments_text(arguments, "-c");
    options.home_seeds = home_seeds;
    options.tty = arguments_have(arguments, "--tty");
    options.session = arguments_text(arguments, "--session");
    options.owner = arguments_have(arguments, "--end-with-caller") ? process_find_caller() : 0;
    options.cd = arguments_have(arguments, "--keep-cd")     ? CD_KEEP
                 : arguments_have(arguments, "--follow-cd") ? CD_FOLLOW
                                                            : CD_CALLERS;
    return running_execute(arguments, parent, &options);
}

static struct run_result execute_as(const struct arguments *arguments, struct session *session,
                                    const char *actor)
{
    struct error err;
    CLEANUP(json_free) json_t *minted = NULL;
    CLEANUP(json_free) json_t *request = mint_request_from_flags(arguments, actor);
    mint_request_cover(request, arguments_number(arguments, "--timeout", 0) +
                                    arguments_number(arguments, "--ask-timeout", 0));
    if (running_mint(session, request, &minted, &err) < 0)
        return run_abandon(&err);

    struct run_result result = execute(arguments, session, json_peek_text(minted, "token"));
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
    return actor ? execute_as(arguments, &session, actor) : execute(arguments, NULL, session.token);
}

static int run_and_report(const struct arguments *arguments, const struct error *fault)
{
    return running_report(arguments, fault, authenticate_and_execute);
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
        "writ run --token-file web.jwt --timeout 10m -- npm test\n"
        "writ run --token-file web.jwt --session dev -c 'npm start > /tmp/log 2>&1 &'\n",
    .syntax = {"[--] COMMAND...", 0, OPERANDS_UNLIMITED, true, {flags, mint_flags}},
    .leaves_files = true,
    .run = run,
    .fail = run_and_report,
};
