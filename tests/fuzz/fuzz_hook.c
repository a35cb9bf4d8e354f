/* Agents' tool calls, and the edits that `writ hook install` makes to their settings. */
#include "agents/hook/file_mentions.h"
#include "base/file.h"
#include "base/formats/document.h"
#include "cli/hook/settings/entries.h"
#include "cli/hook/wrap.h"
#include "policy/pattern/name.h"
#include "policy/rules/request.h"
#include "tests/fuzz/fuzz.h"

#define PREFIX "writ run -- bash -c "

static void check_need(const struct need *need)
{
    struct error err;
    CLEANUP(request_done) struct request request = {0};
    if (need->kind == NEED_NET)
        HOLDS(request_make(ACTION_NET, need->resource, NULL, &request, &err) == 0 &&
              same_text(request.resource, need->resource));
    if (need->kind == NEED_DELEGATE)
        HOLDS(name_check_actor(need->resource, &err) == 0);
    if (need->kind == NEED_READ || need->kind == NEED_WRITE || need->kind == NEED_SEARCH)
        HOLDS(!strchr(" \t\n~@", need->resource[0]));
}

/* Fields: a tool's name and its input. Every agent is taken to have sent it. */
static void fuzz_call(const struct input *input)
{
    CLEANUP(json_free) json_t *arguments = json_or_null(input->fields[1]);
    for (const struct agent *const *agent = agents; json_is_object(arguments) && *agent; agent++) {
        struct error err = {0};
        CLEANUP(needs_done) struct needs needs = {0};
        if (!agent_has_hook(*agent) ||
            !accepted(tools_read_call(*agent, input->fields[0], arguments, &needs, &err), &err))
            continue;
        for (size_t i = 0; i < needs.count; i++)
            check_need(&needs.items[i]);
    }
}

/* Nothing before it hides a file that a patch changes. */
static void fuzz_patch(const struct input *input)
{
    struct error err = {0};
    CLEANUP(string_free) char *patch = xconcat(input->fields[0], "\n*** Delete File: last");
    CLEANUP(needs_done) struct needs needs = {0};
    if (!accepted(needs_add_patch(&needs, patch, &err), &err))
        return;
    HOLDS(same_text(needs.items[needs.count - 1].resource, "last"));
    for (size_t i = 0; i < needs.count; i++)
        check_need(&needs.items[i]);
}

/* Nothing before it hides a mention. */
static void fuzz_mentions(const struct input *input)
{
    struct error err = {0};
    CLEANUP(string_free) char *text = xconcat(input->fields[0], "\n@last");
    CLEANUP(strings_done) struct strings mentions = {0};
    if (accepted(file_mentions_find(span_of(text), &mentions, &err), &err))
        HOLDS(strings_contain(&mentions, "last"));
}

static void fuzz_wrapping(const struct input *input)
{
    const char *command = input->fields[0];
    CLEANUP(string_free) char *line = wrap_command(PREFIX, command);
    CLEANUP(string_free) char *undone = wrap_undo(PREFIX, line);
    HOLDS(same_text(undone + (command[0] == '-' || command[0] == '+'), command));

    CLEANUP(string_free) char *forged = xconcat(PREFIX, command);
    CLEANUP(string_free) char *inner = wrap_undo(PREFIX, forged);
    CLEANUP(string_free) char *again = wrap_command(PREFIX, inner);
    HOLDS(same_text(inner, forged) || same_text(again, forged));
}

/* After each edit, the text reads as the tree. */
static bool edited(struct jsonc *settings, const struct agent *agent, const char *command)
{
    struct error err = {0};
    if (!accepted(entries_set(settings, agent, command, &err), &err))
        return false;
    CLEANUP(document_done) struct document document = {0};
    HOLDS(document_parse("settings", buf_span(&settings->text), &document, &err) == 0);
    HOLDS(json_equal(document.root, settings->root));
    return true;
}

static void edit_settings(const char *name, const char *command, struct span text)
{
    struct error err = {0};
    const struct agent *agent = NULL;
    CLEANUP(string_free) char *path = NULL;
    CLEANUP(jsonc_done) struct jsonc settings = {0};
    put_file("settings", text);
    HOLDS(agent_find(name, agent_has_hook, &agent, &err) == 0 &&
          file_real_path("settings", &path, &err) == 0);
    if (!accepted(jsonc_open(path, &settings, &err), &err) || !edited(&settings, agent, command))
        return;
    CLEANUP(string_free) char *installed = xstrdup(buf_text(&settings.text));
    HOLDS(entries_set(&settings, agent, command, &err) == 0);
    HOLDS(same_text(installed, buf_text(&settings.text)));
    HOLDS(edited(&settings, agent, NULL));
}

static void fuzz_gemini_settings(const struct input *input)
{
    edit_settings("gemini", "/bin/writ hook gemini", input->bytes);
}

static void fuzz_amp_settings(const struct input *input)
{
    edit_settings("amp", "/bin/" ENTRIES_AMP_SCRIPT, input->bytes);
}

const struct parser parsers[] = {
    {'c', fuzz_call},
    {'p', fuzz_patch},
    {'w', fuzz_wrapping},
    {'g', fuzz_gemini_settings},
    {'a', fuzz_amp_settings},
    {'m', fuzz_mentions},
    {0},
};
