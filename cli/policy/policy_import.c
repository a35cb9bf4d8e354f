#include <stdlib.h>
#include <string.h>

#include "agents/agent.h"
#include "base/alloc.h"
#include "base/formats/document.h"
#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "policy/import/import.h"

static const struct flag flags[] = {
    {"--from", FLAG_TEXT, "claude|codex|gemini|opencode|srt", "whose files they are"},
    {0},
};

static bool is_judged_otherwise(const char *name, const char *tool)
{
    struct error unknown;
    const struct agent *agent = NULL;
    return agent_find(name, agent_has_hook, &agent, &unknown) == 0 &&
           !tools_is_judged_by_name(agent, tool);
}

static int import_paths(const char *tool, const struct strings *paths, struct import *out,
                        struct error *err)
{
    CLEANUP(strings_done) struct strings texts = {0};
    struct import_file files[IMPORT_MAX_FILES];
    if (import_check_tool(tool, paths->count, err) < 0)
        return -1;
    for (size_t i = 0; i < paths->count; i++) {
        CLEANUP(buf_done) struct buf text = {0};
        if (document_read_text(paths->items[i], IMPORT_MAX_BYTES, &text, err) < 0)
            return -1;
        strings_adopt(&texts, buf_take(&text));
        files[i] = (struct import_file){document_name(paths->items[i]), texts.items[i]};
    }
    return import_settings(&(struct import_request){tool, files, paths->count, is_judged_otherwise},
                           out, err);
}

/* Entries in a row that have one message share it. */
static void print_report(const json_t *report)
{
    for (size_t i = 0; i < json_array_size(report); i++) {
        const json_t *entry = json_array_get(report, i);
        const char *message = json_peek_text(entry, "message");
        output_line(stderr, "writ: %s: %s", json_peek_text(entry, "outcome"),
                    json_peek_text(entry, "rule"));
        if (strcmp(message, json_peek_text(json_array_get(report, i + 1), "message")) != 0)
            output_line(stderr, "  %s", message);
    }
}

static int run(const struct arguments *arguments, struct error *err)
{
    const char *tool = arguments_text(arguments, "--from");
    CLEANUP(import_done) struct import import = {0};
    if (import_paths(tool ? tool : "", &arguments->operands, &import, err) < 0)
        return -1;
    print_report(import.report);
    CLEANUP(json_free)
    json_t *both = json_pack("{sO sO}", "policy", import.policy, "report", import.report);
    if (!output_json(arguments, both))
        output_document(import.policy);
    return STATUS_DONE;
}

const struct verb verb_policy_import = {
    .name = "policy import",
    .summary = "Print another tool's settings as a policy",
    .details =
        "It applies nothing. Each rule that it had to drop or broaden, and each key that it did\n"
        "not use, is reported on standard error.\n",
    .examples = "writ policy import --from claude .claude/settings.json > policy.json\n"
                "writ policy diff policy.json && writ policy apply policy.json\n",
    .syntax = {"--from TOOL FILE...", 1, OPERANDS_UNLIMITED, .flags = {flags}},
    .run = run,
};
