#include <string.h>

#include "base/document.h"
#include "cli/output.h"
#include "cli/verb.h"
#include "policy/import/import.h"

static const struct flag flags[] = {
    {"--from", FLAG_TEXT, "TOOL", "claude (settings.json), codex (.rules) or srt (its settings)"},
    {0},
};

static int read_settings(const char *path,
                         int (*import)(const json_t *, struct import *, struct error *),
                         struct import *out, struct error *err)
{
    CLEANUP(document_done) struct document document = {0};
    if (document_open(path, IMPORT_MAX_BYTES, &document, err) < 0)
        return -1;
    return import(document.root, out, err) < 0 ? document_blame(&document, err) : 0;
}

static int read_file(const char *tool, const char *path, struct import *out, struct error *err)
{
    if (strcmp(tool, "claude") == 0)
        return read_settings(path, import_claude, out, err);
    if (strcmp(tool, "srt") == 0)
        return read_settings(path, import_srt, out, err);
    if (strcmp(tool, "codex") != 0)
        return error_set(err, ERR_USAGE, "say whose file it is: --from claude, codex or srt");

    CLEANUP(buf_done) struct buf text = {0};
    if (document_read_text(path, IMPORT_MAX_BYTES, &text, err) < 0)
        return -1;
    return import_codex(buf_text(&text), out, err) < 0 ? error_wrap(err, "%s", document_name(path))
                                                       : 0;
}

static int run(const struct arguments *arguments, struct error *err)
{
    const char *tool = arguments_text(arguments, "--from");
    CLEANUP(import_done) struct import import = {0};
    if (read_file(tool ? tool : "", arguments->operands.items[0], &import, err) < 0)
        return -1;

    for (size_t i = 0; i < json_array_size(import.report); i++) {
        const json_t *entry = json_array_get(import.report, i);
        output_line(stderr, "writ: %s: %s", json_peek_text(entry, "outcome"),
                    json_peek_text(entry, "rule"));
        output_line(stderr, "  %s", json_peek_text(entry, "message"));
    }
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
        "It applies nothing, and never allows more than the file did. Each rule that it had\n"
        "to drop or broaden is reported on standard error.\n",
    .examples = "writ policy import --from claude .claude/settings.json > policy.json\n"
                "writ policy diff policy.json && writ policy apply policy.json\n",
    .syntax = {"--from TOOL FILE", 1, 1, .flags = {flags}},
    .run = run,
};
