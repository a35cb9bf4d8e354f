#include "executor/run/advice.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "executor/paths/hidden_programs.h"
#include "policy/pattern/glob.h"

#define MAX_COMMANDS 32
#define MAX_GROUPS 3
#define TRY_TRACE "if it runs outside, `writ run --trace` names the rights that it lacks"

/* Programs that make a sandbox of their own, which takes a new user namespace. */
static const struct {
    const char *name;
    const char *flag; /* the one that makes it do without, or NULL */
} sandboxers[] = {
    {"chromium*", "--no-sandbox"},
    {"chrome*", "--no-sandbox"},
    {"google-chrome*", "--no-sandbox"},
    {"microsoft-edge*", "--no-sandbox"},
    {"electron", "--no-sandbox"},
    {"bwrap", NULL},
    {"unshare", NULL},
    {"podman", NULL},
    {"buildah", NULL},
};

static void add_command(const struct advice *advice, const char *text, struct strings *out)
{
    CLEANUP(string_free) char *word = xstrndup(text, strcspn(text, " "));
    for (char *space; (space = strchr(word, COMMAND_INNER_SPACE));)
        *space = ' ';
    CLEANUP(string_free)
    char *command = text_starts_with(word, "~/")
                        ? path_join(advice->prepared->setting.bounds->home, word + 2)
                        : TAKE(word);
    if (command[0] && out->count < MAX_COMMANDS && !strings_contain(out, command))
        strings_add(out, command);
}

/* The programs that the order names, also behind launchers such as `env`. */
static void list_commands(const struct advice *advice, struct strings *out)
{
    const struct order *order = advice->order;
    const struct path_bounds *bounds = advice->prepared->setting.bounds;
    const struct site site = {{bounds->root, bounds->home}, .sandboxed = true};
    struct error unread;
    CLEANUP(request_done) struct request line = {0};
    if (!order->shell)
        strings_add(out, order->command.items[0]);
    if ((order->shell ? request_from_line(order->shell, &site, &line, &unread)
                      : request_from_argv(&order->command, &site, &line, &unread)) < 0)
        return;
    for (size_t i = 0; i < line.part_count; i++) {
        const struct command *command = &line.parts[i].command;
        for (size_t j = 0; j < command->spellings.count; j++)
            add_command(advice, command->spellings.items[j], out);
    }
}

static void check_commands(const struct advice *advice, const struct strings *commands,
                           struct hidden_programs *hidden)
{
    for (size_t i = 0; i < commands->count; i++) {
        const char *command = commands->items[i];
        if (!strchr(command, '/') || (command[0] == '/' && !advice->is_nested))
            hidden_programs_check(hidden, command);
    }
}

static char *describe(const struct hidden_group *group)
{
    CLEANUP(string_free) char *what = hidden_group_describe(group);
    CLEANUP(string_free) char *remedy = hidden_group_remedy(group);
    return xconcat(what, "\n  ", remedy);
}

/* Those that are replaced are told of once, at the start. */
static void tell(const struct advice *advice, const struct hidden_programs *hidden,
                 const char *lead)
{
    for (size_t i = 0, told = 0; i < hidden->count && told < MAX_GROUPS; i++) {
        if (hidden->groups[i].instead && !hidden->only_replaced)
            continue;
        CLEANUP(string_free) char *text = describe(&hidden->groups[i]);
        caller_notice(advice->caller, "%s%s", lead, text);
        told++;
    }
}

void advice_on_start(const struct advice *advice)
{
    if (!advice->prepared->setting.isolated)
        return;
    CLEANUP(strings_done) struct strings commands = {0};
    CLEANUP(hidden_programs_done)
    struct hidden_programs hidden = {advice->prepared->plan.judge, .only_replaced = true};
    list_commands(advice, &commands);
    check_commands(advice, &commands, &hidden);
    hidden_programs_check_all(&hidden);
    tell(advice, &hidden, "warning: ");
}

/* A name is looked for in PATH. Where a path leads, only a trace can tell. */
static bool may_trace(const struct advice *advice, const char *command)
{
    return strchr(command, '/') && advice->prepared->setting.guarded && !advice->order->trace &&
           !advice->is_nested;
}

void advice_on_not_found(const struct advice *advice, struct ending *ending)
{
    if (!advice->prepared->setting.isolated || advice->order->shell)
        return;
    CLEANUP(hidden_programs_done)
    struct hidden_programs hidden = {.judge = advice->prepared->plan.judge};
    check_commands(advice, &(struct strings){advice->order->command.items, 1}, &hidden);
    CLEANUP(string_free) char *cause = hidden.count > 0 ? describe(hidden.groups) : NULL;
    if (!cause && !may_trace(advice, advice->order->command.items[0]))
        return;
    CLEANUP(string_free) char *bare = ending->message;
    ending->message = xconcat(bare, "; ", cause ? cause : TRY_TRACE);
}

static bool has_word(const struct order *order, const char *word)
{
    for (size_t i = 0; i < order->command.count; i++)
        if (strstr(order->command.items[i], word))
            return true;
    return order->shell && strstr(order->shell, word);
}

static void tell_of_own_sandbox(const struct advice *advice, const char *name)
{
    for (size_t i = 0; i < COUNT(sandboxers); i++) {
        const char *flag = sandboxers[i].flag;
        if (!glob_text_matches(span_of(sandboxers[i].name), span_of(name)) ||
            (flag && has_word(advice->order, flag)))
            continue;
        caller_notice(advice->caller,
                      "%s cannot make a sandbox of its own here, since a run may not make user "
                      "namespaces%s%s",
                      name, flag ? "\n  Writ's sandbox still holds it if you pass it: " : "",
                      flag ? flag : "");
    }
}

void advice_on_end(const struct advice *advice, int status)
{
    if (status == 0 || !advice->prepared->setting.isolated)
        return;
    CLEANUP(strings_done) struct strings commands = {0};
    CLEANUP(hidden_programs_done)
    struct hidden_programs hidden = {.judge = advice->prepared->plan.judge};
    list_commands(advice, &commands);
    for (size_t i = 0; i < commands.count; i++)
        tell_of_own_sandbox(advice, path_name(commands.items[i]));
    check_commands(advice, &commands, &hidden);

    /* What a script has missed is not known, so it may be any of them. */
    bool guesses = hidden.count == 0 && status == RUN_NOT_FOUND;
    if (guesses)
        hidden_programs_check_all(&hidden);
    tell(advice, &hidden, guesses ? "a command was not found, perhaps because " : "");
    for (size_t i = 0; guesses && hidden.count == 0 && i < commands.count; i++) {
        if (may_trace(advice, commands.items[i])) {
            caller_notice(advice->caller, "a command was not found; " TRY_TRACE);
            return;
        }
    }
}
