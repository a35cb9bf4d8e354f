#include "agents/hook/ruling.h"

#include "base/alloc.h"
#include "base/text.h"

void ruling_done(struct ruling *ruling)
{
    string_free(&ruling->reason);
    string_free(&ruling->field);
    string_free(&ruling->value);
    string_free(&ruling->note);
}

json_t *ruling_reason(const struct ruling *ruling)
{
    CLEANUP(buf_done) struct buf text = {0};
    struct span rest = span_of(ruling->reason);
    for (struct span line; span_next(&rest, '\n', &line);) {
        buf_add_text(&text, text.len ? "\n" : "writ: ");
        text_escape(&text, line);
    }
    return json_bytes(buf_text(&text));
}

json_t *ruling_input(const struct ruling *ruling, const json_t *input)
{
    json_t *updated = json_deep_copy(input);
    json_put(updated, ruling->field, json_string(ruling->value));
    return updated;
}

int ruling_print(json_t *document)
{
    CLEANUP(json_free) json_t *owned = document;
    CLEANUP(buf_done) struct buf text = {0};
    json_write(&text, owned);
    puts(buf_text(&text));
    return 0;
}

int ruling_print_pre_tool_use(const struct ruling *ruling, const json_t *input)
{
    if (ruling->abstains && !ruling->value)
        return 0;
    json_t *output = json_object();
    json_put(output, "hookEventName", json_string("PreToolUse"));
    if (!ruling->abstains) {
        json_put(output, "permissionDecision", json_string(effect_name(ruling->effect)));
        json_put(output, "permissionDecisionReason", ruling_reason(ruling));
    }
    if (ruling->note)
        json_put(output, "additionalContext", json_bytes(ruling->note));
    if (ruling->value)
        json_put(output, "updatedInput", ruling_input(ruling, input));
    return ruling_print(json_pack("{so}", "hookSpecificOutput", output));
}
