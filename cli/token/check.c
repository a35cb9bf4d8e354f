#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/kit/output.h"
#include "cli/kit/own_run.h"
#include "cli/kit/session.h"
#include "cli/kit/table.h"
#include "cli/kit/verb.h"
#include "cli/token/token_check.h"

static const struct flag flags[] = {
    {"--explain", FLAG_SWITCH, NULL, "show what every layer says to every part of it"},
    {"--directory", FLAG_TEXT, "DIR", "for exec: where the line starts; else the worktree's root"},
    {"--sandboxed", FLAG_SWITCH, NULL, "for exec: judge redirects as `writ run` would"},
    {0},
};

static void print_part(const json_t *part)
{
    putchar('\n');
    output_line(stdout, "%s \"%s\": %s", json_peek_text(part, "action"),
                json_peek_text(part, "resource"), json_peek_text(part, "decision"));
    CLEANUP(table_done) struct table table = {.columns = 3};
    const json_t *layers = json_object_get(part, "layers");
    for (size_t i = 0; i < json_array_size(layers); i++) {
        const json_t *layer = json_array_get(layers, i);
        table_printf(&table, "  %s", json_peek_text(layer, "decision"));
        const char *kind = json_peek_text(layer, "layer");
        const char *actor = json_peek_text(layer, "actor");
        table_printf(&table, "%s%s%s%s", kind, strcmp(kind, "managed") == 0 ? " policy" : "",
                     actor[0] ? " for " : "", actor);
        table_add_member(&table, layer, "reason");
    }
    table_print(&table);
}

static void print(const json_t *reply)
{
    CLEANUP(string_free) char *reason = json_to_bytes(json_object_get(reply, "reason"));
    text_print(stdout, "%s\n  %s\n", json_peek_text(reply, "decision"), reason ? reason : "");
    const json_t *parts = json_object_get(reply, "parts");
    for (size_t i = 0; i < json_array_size(parts); i++)
        print_part(json_array_get(parts, i));
    size_t omitted = (size_t)output_number(reply, "parts_omitted");
    if (omitted > 0)
        printf("\n%zu more part%s not shown\n", omitted, output_plural(omitted));
}

static int run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(json_free) json_t *reply = NULL;
    CLEANUP(json_free) json_t *body = json_object();
    json_put(body, "action", json_bytes(arguments->operands.items[0]));
    json_put(body, "resource", json_bytes(arguments->operands.items[1]));
    if (arguments_have(arguments, "--explain"))
        json_put(body, "explain", json_true());
    if (arguments_have(arguments, "--sandboxed"))
        json_put(body, "sandboxed", json_true());
    const char *given = arguments_text(arguments, "--directory");
    CLEANUP(string_free) char *directory = NULL;
    if (given && file_real_path(given, &directory, err) < 0)
        return -1;
    if (directory)
        json_put(body, "directory", json_bytes(directory));
    if (own_run_inquire(arguments, "check", body, &reply, err) < 0)
        return -1;
    if (!reply && (session_open(arguments, FALLBACK_NONE, &session, err) < 0 ||
                   token_check(&session, body, &reply, err) < 0))
        return -1;

    const char *decision = json_peek_text(reply, "decision");
    if (!output_json(arguments, reply))
        print(reply);
    if (strcmp(decision, "allow") == 0)
        return STATUS_DONE;
    return strcmp(decision, "ask") == 0 ? STATUS_NEEDS_APPROVAL : STATUS_REFUSED;
}

const struct verb verb_check = {
    .name = "check",
    .summary = "Ask whether a token may do something, and which rule says so",
    .details =
        "It exits 0 for allow, 1 for deny and 4 for ask. A relative path is taken from the\n"
        "worktree's root, wherever you are. A read or a write is judged as a run would find\n"
        "the host's file.\n",
    .examples = "writ check exec 'git push origin main' --token-file web.jwt\n"
                "writ check --explain commit src/web/app.js --token-file web.jwt\n",
    .syntax = {"ACTION RESOURCE", 2, 2, .flags = {flags}},
    .run = run,
};
