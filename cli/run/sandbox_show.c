#include "base/alloc.h"
#include "base/text.h"
#include "cli/kit/output.h"
#include "cli/kit/session.h"
#include "cli/kit/table.h"
#include "cli/kit/verb.h"
#include "executor/run/preview.h"

static const struct flag flags[] = {
    {"--worktree", FLAG_TEXT, "NAME", "where it would run; a missing one is created"},
    {"--backend", FLAG_TEXT, "NAME", "the kind of sandbox; default: the one that a run would get"},
    {"--team", FLAG_TEXT, "NAME", "with this team's shared directory"},
    {0},
};

static void print_preview(const json_t *preview)
{
    CLEANUP(table_done) struct table mounts = table_with_headings("MOUNT\tPATH\tFROM");
    const json_t *list = json_object_get(preview, "mounts");
    for (size_t i = 0; i < json_array_size(list); i++) {
        table_add_member(&mounts, json_array_get(list, i), "kind");
        table_add_member(&mounts, json_array_get(list, i), "path");
        table_add_member(&mounts, json_array_get(list, i), "source");
    }
    table_print(&mounts);
    puts("");

    static const char *const fields[] = {"worktree", "directory", "variables", "backend"};
    CLEANUP(table_done) struct table facts = {.columns = 2};
    for (size_t i = 0; i < COUNT(fields); i++) {
        table_add(&facts, fields[i]);
        table_add_member(&facts, preview, fields[i]);
    }
    table_print(&facts);
    CLEANUP(string_free) char *explanation = json_to_bytes(json_object_get(preview, "explanation"));
    text_print(stdout, "\n%s", explanation);
}

static int run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(session_done) struct session session = {0};
    if (session_open(arguments, FALLBACK_NONE, &session, err) < 0)
        return -1;
    struct run_options options = {
        .token = session.token,
        .worktree = arguments_text(arguments, "--worktree"),
        .backend = arguments_text(arguments, "--backend"),
        .team = arguments_text(arguments, "--team"),
    };
    CLEANUP(json_free) json_t *preview = NULL;
    if (run_preview(&options, &preview, err) < 0)
        return -1;
    if (!output_json(arguments, preview))
        print_preview(preview);
    return STATUS_DONE;
}

const struct verb verb_sandbox_show = {
    .name = "sandbox show",
    .summary = "Show what a token's commands could touch, and what the backend makes of that",
    .details = "It runs nothing and spends no budget. Later mounts lie over earlier ones.\n",
    .examples = "writ sandbox show --token-file web.jwt\n"
                "writ sandbox show --token-file web.jwt --backend bubblewrap\n",
    .syntax = {.flags = {flags}},
    .run = run,
};
