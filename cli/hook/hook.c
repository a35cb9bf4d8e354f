#include "cli/hook/hook.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/hook/judge.h"
#include "cli/hook/notices.h"
#include "cli/hook/other_hooks.h"
#include "cli/hook/subagent.h"
#include "cli/kit/output.h"

#define EVENT_MAX_BYTES (16UL * 1024 * 1024)

static void deny_on_signal(int number)
{
    static const char late[] = "writ: refused: the hook ran out of time\n";
    static const char stopped[] = "writ: refused: a signal stopped the hook\n";
    ssize_t written = number == SIGALRM ? write(STDERR_FILENO, late, sizeof(late) - 1)
                                        : write(STDERR_FILENO, stopped, sizeof(stopped) - 1);
    (void)written;
    _exit(RULING_DENIAL_STATUS);
}

static void fail_closed(void)
{
    static const int fatal[] = {SIGHUP, SIGINT,  SIGQUIT, SIGILL,  SIGTRAP, SIGABRT,
                                SIGBUS, SIGFPE,  SIGUSR1, SIGSEGV, SIGUSR2, SIGPIPE,
                                SIGSYS, SIGALRM, SIGTERM, SIGXCPU, SIGXFSZ};
    struct sigaction action = {.sa_handler = deny_on_signal};
    sigset_t none;
    sigfillset(&action.sa_mask);
    sigemptyset(&none);
    for (size_t i = 0; i < COUNT(fatal); i++)
        sigaction(fatal[i], &action, NULL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    alarm(CALLER_DEADLINE_S);
}

/* Amp gives the tool's input alone, and its name in a variable. */
static int read_event(const struct agent *agent, json_t **out, struct error *err)
{
    CLEANUP(buf_done) struct buf text = {0};
    if (fd_read_all(STDIN_FILENO, EVENT_MAX_BYTES, &text, err) < 0 ||
        json_parse(buf_span(&text), out, err) < 0)
        return error_wrap(err, "the hook's input");
    if (agent->hook->tool_variable)
        *out = json_pack("{so so}", "tool_input", *out, "tool_name",
                         json_bytes(getenv(agent->hook->tool_variable)));
    return 0;
}

/* One name for an MCP tool, whichever agent calls it. */
static char *tool_of(const json_t *event)
{
    const json_t *context = json_object_get(event, "mcp_context");
    if (!json_is_object(context))
        return xstrdup_optional(agent_text(event, "tool_name"));
    return xasprintf("mcp__%s__%s", json_peek_text(context, "server_name"),
                     json_peek_text(context, "tool_name"));
}

static int rule(struct hook_caller *caller, const json_t *event, struct ruling *out,
                struct error *err)
{
    const struct agent *agent = caller->agent;
    const char *name = agent_text(event, "hook_event_name");
    if (name && strcmp(name, agent->hook->event) != 0)
        return error_set(err, ERR_USAGE, "`writ hook %s` serves %s, not %s", agent->name,
                         agent->hook->event, name);

    const json_t *input = json_object_get(event, "tool_input");
    const char *given = agent_text(event, "cwd");
    CLEANUP(string_free) char *tool = tool_of(event);
    CLEANUP(string_free) char *directory = given ? xstrdup(given) : getcwd(NULL, 0);
    if (!tool || !json_is_object(input) || !directory || directory[0] != '/')
        return error_set(err, ERR_USAGE,
                         "the hook's input needs a tool's name, its input and a directory");
    if (json_is_true(json_object_get(event, "tool_target_is_remote")))
        return error_set(err, ERR_DENIED, "refused: Writ cannot judge a call on another machine");

    const json_t *subagent = json_object_get(event, "agent_id");
    caller->is_subagent = subagent && !json_is_null(subagent);
    if (agent->hook->names_subagents && caller->is_subagent &&
        subagent_enter(caller, event, err) < 0)
        return -1;
    caller->conversation = agent_text(event, "session_id");
    caller->transcript = agent_text(event, "transcript_path");
    if (judge_call(caller, tool, input, directory, out, err) < 0)
        return -1;
    /* An allow must not take Claude Code out of a mode in which it changes nothing. */
    out->abstains |= out->effect == EFFECT_ALLOW && !out->value &&
                     strcmp(json_peek_text(event, "permission_mode"), "plan") == 0;
    /* An allow would hold for another hook's rewrite too. Codex takes no rewrite without one. */
    if (out->value && agent->hook->rewriting == REWRITING_LAST_WINS && !other_hooks_outlast(caller))
        out->abstains = out->effect == EFFECT_ALLOW && agent->hook->prompts;
    return 0;
}

static int finish(int status)
{
    struct error err;
    if (output_flush(&err) == 0)
        return status;
    output_failure(&err, false);
    return RULING_DENIAL_STATUS;
}

int hook_serve(const char *agent, const struct arguments *arguments, const struct error *fault)
{
    fail_closed();
    struct error err;
    CLEANUP(caller_done) struct hook_caller caller = {0};
    CLEANUP(json_free) json_t *event = NULL;
    if (agent_find(agent, agent_has_hook, &caller.agent, &err) < 0)
        return output_failure(&err, false);
    bool ready = read_event(caller.agent, &event, &err) == 0 && !fault &&
                 caller_open(arguments, &caller, &err) == 0;
    const struct error *cause = fault ? fault : &err;

    const struct notice *notice = notices_find(caller.agent, event);
    if (notice)
        return finish(notices_serve(&caller, notice, event, ready ? NULL : cause));

    CLEANUP(ruling_done) struct ruling ruling = {0};
    if (!ready || rule(&caller, event, &ruling, &err) < 0) {
        ruling_done(&ruling);
        ruling = (struct ruling){EFFECT_DENY, .reason = xstrdup(cause->message)};
    }
    return finish(caller.agent->hook->answer(&ruling, json_object_get(event, "tool_input")));
}
