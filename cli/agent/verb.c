#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/agent/briefing.h"
#include "cli/agent/program.h"
#include "cli/agent/renewal.h"
#include "cli/agent/sign_in.h"
#include "cli/agent/summary.h"
#include "cli/agent/user_files.h"
#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "cli/run/running.h"
#include "cli/token/mint.h"
#include "cli/token/repo_rights.h"
#include "cli/worktree/repo_context.h"
#include "executor/gateway/secrets.h"
#include "executor/paths/host_judge.h"
#include "git/repo/repository.h"
#include "jail/shared/mount_api.h"
#include "policy/pattern/glob.h"
#include "policy/pattern/name.h"
#include "tokens/token.h"

static const struct flag flags[] = {
    {"--new", FLAG_SWITCH, NULL, "start a new conversation, though the worktree has had one"},
    {"--resume", FLAG_SWITCH, NULL, "go on with the last conversation, though ARGS are given"},
    {"--secret", FLAG_TEXT, "NAME", "the stored key or subscription to use"},
    {"--yes", FLAG_SWITCH, NULL, "on first use, store the key that is found without asking"},
    {"--as", FLAG_TEXT, "ACTOR", "the token's actor; default: AGENT-NAME"},
    {"--minted", FLAG_SWITCH, NULL, "the credential is the agent's own token; mint none"},
    {"--timeout", FLAG_DURATION, "TIME", "stop the agent after this long"},
    {"--report", FLAG_TEXT, "FILE", "write a JSON report, whatever happens"},
    {"--standing", FLAG_SWITCH, NULL, "add to the report what is left uncommitted or unpublished"},
    {"--failure-log", FLAG_TEXT, "FILE", "show an earlier try's log at $WRIT_FAILURE_LOG"},
    {"--backend", FLAG_TEXT, "NAME", "the kind of sandbox; default: one that works"},
    {"--no-setup", FLAG_SWITCH, NULL, "leave out the setup of writ.json"},
    {"--ask-timeout", FLAG_DURATION, "TIME", "how long to wait for an approval; default: 5m"},
    {"--no-ask", FLAG_SWITCH, NULL, "refuse at once what would need approval"},
    {"--no-prompt", FLAG_SWITCH, NULL, "wait in the queue for approval, even at a terminal"},
    {0},
};

/* One start of an agent, filled in step by step. */
struct start {
    const struct arguments *arguments;
    const struct agent *agent;
    struct strings given; /* the agent's own arguments, borrowed */
    struct repo_context repository;
    char *name; /* of the worktree */
    struct signed_in signed_in;
    json_t *minted;
    char *root;
    struct strings command;
    bool moves_home;
};

static void start_done(struct start *start)
{
    repo_context_done(&start->repository);
    string_free(&start->name);
    signed_in_done(&start->signed_in);
    json_free(&start->minted);
    string_free(&start->root);
    strings_done(&start->command);
}

static int check_minted_alone(const struct arguments *arguments, struct error *err)
{
    for (size_t i = 0; i < arguments->count && arguments_have(arguments, "--minted"); i++) {
        const char *name = arguments->given[i].flag->name;
        bool mints = flag_find(mint_flags, span_of(name)) != NULL;
        for (const char *const *own = LIST("--as", "--secret", "--yes"); *own; own++)
            mints |= strcmp(name, *own) == 0;
        for (const char *const *place = LIST("--repo", "--worktree", "--team"); *place; place++)
            mints &= strcmp(name, *place) != 0;
        if (mints)
            return error_set(err, ERR_USAGE, "%s describes a new token, so leave out --minted",
                             name);
    }
    return 0;
}

static int read_arguments(struct start *start, struct error *err)
{
    const struct arguments *arguments = start->arguments;
    const struct strings *operands = &arguments->operands;
    size_t own = operands->count - arguments->passed_on;
    if (own == 0 || own > 2)
        return error_set(err, ERR_USAGE,
                         "expected AGENT [NAME]; the agent's own arguments follow \"--\"");
    if (own == 2 && arguments_have(arguments, "--worktree"))
        return error_set(err, ERR_USAGE, "NAME is the worktree, so leave out --worktree");
    if (arguments_have(arguments, "--new") && arguments_have(arguments, "--resume"))
        return error_set(err, ERR_USAGE, "give --new or --resume, not both");
    if (arguments_have(arguments, "--delegate-only"))
        return error_set(err, ERR_USAGE, "with --delegate-only the agent could not start");
    start->given = (struct strings){operands->items + own, arguments->passed_on};
    start->name =
        xstrdup_optional(own == 2 ? operands->items[1] : arguments_text(arguments, "--worktree"));
    if (check_minted_alone(arguments, err) < 0 ||
        agent_find(operands->items[0], agent_can_launch, &start->agent, err) < 0 ||
        (start->name && name_check_worktree(start->name, err) < 0))
        return -1;
    return running_check_flags(arguments, err);
}

/* With no name: the linked worktree that the user is in, else one named after the agent. */
static int find_place(struct start *start, struct error *err)
{
    struct repo_context *repository = &start->repository;
    if (repo_context_open(start->arguments, REPO_READ, repository, err) < 0)
        return -1;
    struct error outside;
    CLEANUP(string_free) char *here = getcwd(NULL, 0);
    CLEANUP(string_free) char *current = NULL;
    if (start->name)
        return 0;
    bool is_linked = here &&
                     repository_worktree_at(repository->path, here, &current, &outside) == 0 &&
                     strcmp(current, ".") != 0;
    start->name = is_linked ? TAKE(current) : xstrdup(start->agent->name);
    return 0;
}

static int64_t ttl_ms(const struct start *start)
{
    return arguments_number(start->arguments, "--ttl", AGENT_TTL_MS);
}

static int mint(struct start *start, struct error *err)
{
    const char *agent = start->agent->name;
    const char *named = arguments_text(start->arguments, "--as");
    bool is_plain = strcmp(start->name, agent) == 0 || strcmp(start->name, ".") == 0;
    CLEANUP(string_free) char *actor = is_plain ? xstrdup(agent) : xconcat(agent, "-", start->name);
    CLEANUP(json_free)
    json_t *request = mint_request_from_flags(start->arguments, named ? named : actor);
    json_put(request, "repo", json_bytes(start->repository.path));
    json_put(request, "worktree", json_bytes(start->name));
    mint_request_set_ttl(request, ttl_ms(start));
    for (size_t i = 0; i < start->signed_in.secrets.count; i++)
        mint_request_allow_model(request, start->signed_in.secrets.items[i]);
    return running_mint(&start->repository.session, request, &start->minted, err);
}

/* Its issuer renews it and ends it. */
static int adopt(struct start *start, struct error *err)
{
    struct session *session = &start->repository.session;
    if (session->is_fallback)
        return error_set(err, ERR_NO_TOKEN, "--minted takes a token in WRIT_TOKEN or --token-file");
    if (session_get(session, "/v1/whoami", &start->minted, err) < 0)
        return -1;
    json_put(start->minted, "token", json_bytes(session->token));
    return sign_in_of_token(start->minted, start->agent, &start->signed_in, err);
}

static bool is_adopted(const struct start *start)
{
    return arguments_have(start->arguments, "--minted");
}

static int get_token(struct start *start, struct error *err)
{
    if (is_adopted(start))
        return adopt(start, err);
    if (sign_in_choose(start->arguments, &start->repository.session, start->agent,
                       &start->signed_in, err) < 0)
        return -1;
    return mint(start, err);
}

/* The name of the newest one's file, or NULL. */
static char *find_conversation(const struct agent *agent, const char *home)
{
    CLEANUP(string_free) char *top = glob_escape_fully(home);
    CLEANUP(string_free) char *pattern = path_join(top, agent->launch->conversations);
    CLEANUP(globfree) glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    const char *newest = NULL;
    double newest_s = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        /* Not through a link, by which a run could learn the names of the host's files. */
        struct stat status;
        CLEANUP(fd_close) int file = open_without_links(AT_FDCWD, found.gl_pathv[i]);
        if (file < 0 || fstat(file, &status) < 0)
            continue;
        double saved_s = (double)status.st_mtime + (double)status.st_mtim.tv_nsec / 1e9;
        if (saved_s >= newest_s) {
            newest = path_name(found.gl_pathv[i]);
            newest_s = saved_s;
        }
    }
    return xstrdup_optional(newest);
}

static void announce(const struct start *start, bool resumes)
{
    CLEANUP(strings_done) struct strings titles = {0};
    for (const struct sign_in *const *each = start->agent->launch->sign_ins; *each; each++)
        if (strings_contain(&start->signed_in.secrets, (*each)->secret))
            strings_add(&titles, (*each)->title);
    CLEANUP(string_free) char *sign_ins = strings_join(&titles, " and ");
    output_line(stderr, "writ: %s %s in %s, as %s, with %s", start->agent->title,
                resumes ? "resumes" : "starts", start->root, json_peek_text(start->minted, "actor"),
                sign_ins);
    if (arguments_have(start->arguments, "--ttl") && !arguments_have(start->arguments, "--timeout"))
        output_line(stderr, "writ: the token is renewed while the agent runs; to bound that, add "
                            "--timeout");
}

static int furnish(struct start *start, const struct worktree_layout *layout, struct error *err)
{
    const char *token = json_peek_text(start->minted, "token");
    CLEANUP(claims_done) struct claims claims = {0};
    CLEANUP(project_done) struct project project = {0};
    CLEANUP(host_judge_done) struct host_judge judge = {0};
    struct host_judge_setting setting = {start->repository.session.client,
                                         token,
                                         &claims,
                                         layout->repo,
                                         start->name,
                                         .project = &project};
    if (token_peek(span_of(token), &claims, err) < 0 ||
        repo_rights_load(layout->repo, &project, err) < 0 ||
        host_judge_open(&setting, &judge, err) < 0)
        return -1;
    CLEANUP(string_free) char *branch = repository_worktree_branch(layout->repo, start->name);
    CLEANUP(string_free) char *briefing = briefing_write(start->minted, layout->root, branch);
    const struct agent_link link = {
        &start->signed_in.secrets, token, SECRETS_BROKER_URL, layout->root, layout->repo,
        start->signed_in.account};
    const struct user_files user_files = {start->agent, &link, layout, &judge.paths, briefing};
    start->moves_home = user_files_are_covered(&user_files);
    return user_files_bring(&user_files, err);
}

static int prepare(struct start *start, struct error *err)
{
    struct worktree_options options = repo_worktree_options(&start->repository, start->name);
    options.only_looks = true;
    CLEANUP(worktree_close) struct worktree *worktree = NULL;
    if (worktree_open(&options, &worktree, err) < 0)
        return -1;
    const struct worktree_layout *layout = worktree_layout(worktree);
    start->root = xstrdup(layout->root);
    if (furnish(start, layout, err) < 0)
        return -1;

    bool would_resume = arguments_have(start->arguments, "--resume") ||
                        (start->given.count == 0 && !arguments_have(start->arguments, "--new"));
    CLEANUP(string_free)
    char *resumed = would_resume ? find_conversation(start->agent, layout->home) : NULL;
    start->agent->launch->spell(&start->given, resumed, &start->command);
    announce(start, resumed != NULL);
    return 0;
}

/* An agent keeps a conversation with its directory, so that is always the same. */
static int enter_root(const struct start *start, struct error *err)
{
    return chdir(start->root) < 0 ? error_errno(err, "cannot enter %s", start->root) : 0;
}

static struct run_result supervise(struct start *start)
{
    struct session *session = &start->repository.session;
    struct error err;
    CLEANUP(renewal_stop) pid_t renewer = 0;
    if (prepare(start, &err) < 0 ||
        (!is_adopted(start) &&
         renewal_start(session, start->minted, ttl_ms(start), &renewer, &err) < 0) ||
        enter_root(start, &err) < 0)
        return run_abandon(&err);

    /* Under a wide `env` right, these would lead the agent to the user's own files and keys. */
    sign_in_forget_variables();
    unsetenv(start->agent->home.variable);
    struct run_options options =
        running_options(start->arguments, json_peek_text(start->minted, "token"));
    options.command = start->command;
    options.worktree = start->name;
    options.moves_home = start->moves_home;
    return running_execute(start->arguments, session, &options);
}

static struct run_result execute(const struct arguments *arguments)
{
    struct error err;
    CLEANUP(start_done) struct start start = {.arguments = arguments};
    if (read_arguments(&start, &err) < 0)
        return run_abandon(&err);
    if (program_find(start.agent, &start.command, &err) < 0)
        return err.code == ERR_NOT_FOUND ? run_abandon_not_found(&err) : run_abandon(&err);
    if (find_place(&start, &err) < 0 || get_token(&start, &err) < 0)
        return run_abandon(&err);

    struct run_result result = supervise(&start);
    if (is_adopted(&start))
        return result;
    struct worktree_options options = repo_worktree_options(&start.repository, start.name);
    if (result.run)
        summary_print(&options, start.agent->name, arguments_have(arguments, "--repo"));
    else
        mint_withdraw(&start.repository.session, start.minted, "its run did not start");
    return result;
}

static int run_and_report(const struct arguments *arguments, const struct error *fault)
{
    return running_report(arguments, fault, execute);
}

static int run(const struct arguments *arguments, struct error *err)
{
    (void)err;
    return run_and_report(arguments, NULL);
}

const struct verb verb_agent = {
    .name = "agent",
    .summary = "Start a coding agent in a sandboxed worktree of its own",
    .details =
        "AGENT is claude, codex, gemini or opencode. NAME is the worktree, which is made if it is\n"
        "missing. ARGS go to the agent. Without them, it resumes its last conversation there.\n"
        "It has your instructions and settings, and uses your key without seeing it. Its token\n"
        "is renewed until it ends. The exit statuses are those of `writ run`.\n",
    .examples = "writ agent claude api\n"
                "writ agent codex web --own 'src/web/**' --allow net:packages.example.com\n"
                "writ agent claude fix -- -p 'Fix the failing test'\n",
    .syntax = {"AGENT [NAME] [-- ARGS...]", 1, OPERANDS_UNLIMITED, .flags = {flags, mint_flags}},
    .host_only = true,
    .leaves_files = true,
    .run = run,
    .fail = run_and_report,
};
