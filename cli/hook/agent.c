#include "cli/hook/agent.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define AMP_ASK_STATUS 1

void ruling_done(struct ruling *ruling)
{
    string_free(&ruling->reason);
    string_free(&ruling->command);
}

const char *agent_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* Takes the reference to `document`. */
static int print(json_t *document)
{
    CLEANUP(json_free) json_t *owned = document;
    CLEANUP(buf_done) struct buf text = {0};
    json_write(&text, owned);
    puts(buf_text(&text));
    return 0;
}

/* It quotes the model's text, and the agent shows it at a terminal. */
static json_t *reason_of(const struct ruling *ruling)
{
    CLEANUP(buf_done) struct buf text = {0};
    struct span rest = span_of(ruling->reason);
    for (struct span line; span_next(&rest, '\n', &line);) {
        buf_add_text(&text, text.len ? "\n" : "writ: ");
        text_escape(&text, line);
    }
    return json_bytes(buf_text(&text));
}

/* Each agent takes this in place of the call's whole input, so the other arguments must stay. */
static json_t *rewritten(const struct ruling *ruling, const json_t *input)
{
    json_t *updated = json_deep_copy(input);
    json_put(updated, "command", json_string(ruling->command));
    return updated;
}

static int answer_claude(const struct ruling *ruling, const json_t *input)
{
    if (ruling->abstains)
        return 0;
    json_t *output = json_object();
    json_put(output, "hookEventName", json_string("PreToolUse"));
    json_put(output, "permissionDecision", json_string(effect_name(ruling->effect)));
    json_put(output, "permissionDecisionReason", reason_of(ruling));
    if (ruling->command)
        json_put(output, "updatedInput", rewritten(ruling, input));
    return print(json_pack("{so}", "hookSpecificOutput", output));
}

/* Codex counts an allow that changes nothing as a broken hook. */
static int answer_codex(const struct ruling *ruling, const json_t *input)
{
    return ruling->effect == EFFECT_ALLOW && !ruling->command ? 0 : answer_claude(ruling, input);
}

static int answer_gemini(const struct ruling *ruling, const json_t *input)
{
    json_t *output =
        json_pack("{ss so}", "decision", effect_name(ruling->effect), "reason", reason_of(ruling));
    if (ruling->command)
        json_put(output, "hookSpecificOutput",
                 json_pack("{ss so}", "hookEventName", "BeforeTool", "tool_input",
                           rewritten(ruling, input)));
    return print(output);
}

static int answer_amp(const struct ruling *ruling, const json_t *input)
{
    (void)input;
    if (ruling->effect == EFFECT_ALLOW)
        return 0;
    text_print(stderr, "writ: %s\n", ruling->reason);
    return ruling->effect == EFFECT_ASK ? AMP_ASK_STATUS : AGENT_DENIAL_STATUS;
}

static const struct agent agents[] = {
    {"claude", "PreToolUse", AGENT_CLAUDE, .rewrites = true, .prompts = true, answer_claude},
    {"codex", "PreToolUse", AGENT_CODEX, .rewrites = true, .answer = answer_codex},
    {"gemini", "BeforeTool", AGENT_GEMINI, .rewrites = true, .answer = answer_gemini},
    {"amp", "delegate", AGENT_AMP, .prompts = true, .answer = answer_amp},
};

int agent_find(const char *name, const struct agent **out, struct error *err)
{
    for (size_t i = 0; i < COUNT(agents); i++) {
        if (strcmp(agents[i].name, name) == 0) {
            *out = &agents[i];
            return 0;
        }
    }
    return error_set(err, ERR_USAGE, "unknown tool \"%s\"; expected claude, codex, gemini or amp",
                     name);
}
