#include "executor/run/setup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/system/linux.h"
#include "base/text.h"
#include "executor/workspace/setup_state.h"
#include "executor/workspace/warm_up.h"
#include "git/repo/optional.h"
#include "policy/rules/preset.h"
#include "policy/rules/verdict.h"

#define TIDY_UP_MS 1000
#define SAID_MAX_BYTES 65536
#define PREFIX "writ: "
#define WAY_AROUND "\n  to run without setup, add --no-setup"

/* In its own worktree a worker decides what setup does, so it must be able to do as much itself. */
static bool may_cause_own(const struct verified *verified, const struct lease *lease)
{
    struct error refusal;
    CLEANUP(json_free) json_t *reply = NULL;
    CLEANUP(json_free)
    json_t *question =
        json_pack("{s:s, s:o, s:o, s:b}", "action", "exec", "resource",
                  json_bytes(verified->project.setup.command), "repo",
                  json_bytes(verified->claims.repo ? NULL : verified->repo), "sandboxed", true);
    struct client_request call = {"POST", "/v1/check", .bearer = lease->token, .body = question};
    return grant_require(lease->grant, ACTION_WRITE, ".", NULL, &refusal) == 0 &&
           client_call(lease->client, &call, &reply, &refusal) == 0 &&
           strcmp(json_peek_text(reply, "decision"), "allow") == 0;
}

/* They hold other projects' packages, and the setup's preset has them. */
static bool reads_caches(const struct grant *grant)
{
    struct error refusal;
    const char *const *cache = preset_set_members(SET_CACHES);
    while (*cache && grant_require(grant, ACTION_READ, *cache, NULL, &refusal) == 0)
        cache++;
    return !*cache;
}

struct restricting {
    const struct layer *layer;
    struct strings *words;
};

/* The policy's rules for every actor, and those of writ.json, bind the setup's token anyway. */
static void add_restriction(void *context, const struct rule *rule)
{
    const struct restricting *restricting = context;
    const struct layer *layer = restricting->layer;
    bool is_own = layer->token ? !rule->of_project : !optional_equal(rule->actors, "*");
    bool is_of_use = action_is_file_access(rule->action) || rule->action == ACTION_NET ||
                     rule->action == ACTION_LISTEN || rule->action == ACTION_ENV ||
                     rule->action == ACTION_SECRET;
    if (rule->effect == EFFECT_ALLOW || rule_asks_unlisted(rule) || !is_own || !is_of_use)
        return;
    CLEANUP(string_free)
    char *flag = xconcat("--deny=", action_name(rule->action, NULL), ":",
                         rule->set && !layer->managed ? rule->set : rule->pattern);
    if (!strings_contain(restricting->words, flag))
        strings_add(restricting->words, flag);
}

static void add_restrictions(const struct grant *grant, const struct limits *limits,
                             struct strings *words)
{
    for (size_t i = 0; i < grant->layer_count; i++)
        grant_each_rule(grant, i, NULL, add_restriction,
                        &(struct restricting){&grant->layers[i], words});
    if (!reads_caches(grant))
        strings_add(words, "--deny=read:" SET_CACHES);
    if (limits->memory_bytes)
        strings_adopt(words, xasprintf("--memory=%" PRId64, limits->memory_bytes));
    if (limits->pids)
        strings_adopt(words, xasprintf("--pids=%" PRId64, limits->pids));
    if (limits->cpu_millis)
        strings_adopt(words,
                      xasprintf("--cpu=%.3f", (double)limits->cpu_millis / LIMITS_MILLIS_A_CPU));
}

static pid_t spawn(char *const words[], int messages)
{
    pid_t supervisor = getpid();
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    int fds[] = {null, null, messages};
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == supervisor &&
        unsetenv("WRIT_TOKEN") == 0 && fds_arrange(fds, COUNT(fds)))
        execv("/proc/self/exe", words);
    _exit(1);
}

static int delegate(const struct strings *words, const struct caller *caller, struct lease *lease,
                    struct error *err)
{
    CLEANUP(fd_close) int messages = memfd_create("setup", MFD_CLOEXEC);
    pid_t pid = messages < 0 ? -1 : spawn(words->items, messages);
    CLEANUP(fd_close) int process = pid < 0 ? -1 : pid_open(pid);
    if (process < 0)
        return error_errno(err, "cannot start setup");
    bool has_ended = lease_await(lease, process, caller->front, -1);
    if (!has_ended &&
        (kill(pid, SIGTERM) < 0 || poll(&(struct pollfd){process, POLLIN, 0}, 1, TIDY_UP_MS) <= 0))
        kill(pid, SIGKILL);
    int status = -1;
    waitpid(pid, &status, 0);
    if (!has_ended)
        return 0;

    CLEANUP(buf_done) struct buf said = {0};
    if (lseek(messages, 0, SEEK_SET) < 0 || fd_read_all(messages, SAID_MAX_BYTES, &said, err) < 0)
        return error_errno(err, "cannot learn how setup ended");
    CLEANUP(string_free) char *whole = span_dup(span_trim(buf_span(&said)));
    const char *text = whole + (text_starts_with(whole, PREFIX) ? strlen(PREFIX) : 0);
    if (status != 0)
        return error_set(err, ERR_SYSTEM, "%s", text[0] ? text : "setup was killed");
    if (text[0])
        caller_notice(caller, "%s", text);
    return 0;
}

/* A token that is about to expire would lose its run to the wait. */
static bool gains_by_warm_up(const struct order *order, const struct verified *verified,
                             const struct lease *lease)
{
    struct error refusal;
    bool compiles = order->shell && warm_up_serves(order->shell);
    for (size_t i = 0; i < order->command.count; i++)
        compiles |= warm_up_serves(order->command.items[i]);
    return compiles && verified->backend->isolates &&
           verified->claims.expires_s - clock_now_s() > (int64_t)2 * WARM_UP_MAX_S &&
           grant_require(lease->grant, ACTION_READ, ".", NULL, &refusal) == 0;
}

static void warm(const struct order *order, const struct caller *caller,
                 const struct verified *verified, struct lease *lease, struct worktree *worktree)
{
    struct error err;
    const char *name = verified->worktree_name;
    CLEANUP(warm_up_done) struct warm_up warm_up = {0};
    if (!warm_up_find(&verified->project, worktree, &warm_up) ||
        warm_up_take(&warm_up, worktree, verified->writ_home) || !warm_up_is_due(worktree) ||
        !gains_by_warm_up(order, verified, lease))
        return;
    CLEANUP(strings_done) struct strings words = {0};
    STRINGS_ADD(&words, "writ", "setup", name, "--repo", verified->repo, "--shared-only");
    caller_notice(caller, "waiting for setup: " WARM_UP_TITLE);
    if (delegate(&words, caller, lease, &err) == 0)
        return;
    caller_notice(caller, "warning: " WARM_UP_FAILED, err.message, name);
    warm_up_note_wait(worktree);
}

int run_setup(const struct order *order, const struct caller *caller,
              const struct verified *verified, struct lease *lease, struct worktree *worktree,
              struct error *err)
{
    const struct project *project = &verified->project;
    const char *name = verified->worktree_name;
    CLEANUP(string_free) char *key = NULL;
    enum setup_standing standing = SETUP_DONE;
    if (order->no_setup)
        return 0;
    warm(order, caller, verified, lease, worktree);
    if (setup_applies(project, worktree) &&
        setup_settle(project, worktree, verified->writ_home, &key, &standing, err) < 0)
        return error_set(err, err->code, "%s" WAY_AROUND, err->message);
    if (standing == SETUP_DONE)
        return 0;

    bool may_own = may_cause_own(verified, lease);
    if (standing == SETUP_UNSHARED && !may_own) {
        caller_notice(caller, SETUP_SKIPPED, name);
        return 0;
    }
    CLEANUP(strings_done) struct strings words = {0};
    STRINGS_ADD(&words, "writ", "setup", name, "--repo", verified->repo);
    if (may_own)
        add_restrictions(lease->grant, &verified->claims.limits, &words);
    else
        strings_add(&words, "--shared-only");
    caller_notice(caller, "waiting for setup: %s", project->setup.command);
    if (delegate(&words, caller, lease, err) < 0)
        return error_set(err, err->code, "%s" WAY_AROUND, err->message);
    return 0;
}
