#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/kit/output.h"
#include "cli/kit/table.h"
#include "cli/kit/verb.h"
#include "cli/policy/learning.h"

static const struct flag flags[] = {
    LEARNING_SINCE_FLAG,
    {"--used-only", FLAG_SWITCH, NULL, "leave out what it was refused, and all that it lacks now"},
    {0},
};

static char *member(const json_t *object, const char *key)
{
    return json_to_bytes(json_object_get(object, key));
}

static void add_right(struct table *table, const json_t *right)
{
    CLEANUP(string_free) char *resource = member(right, "resource");
    CLEANUP(string_free) char *within = member(right, "within");
    CLEANUP(string_free) char *needed_by = member(right, "needed_by");
    CLEANUP(string_free) char *reason = member(right, "reason");
    CLEANUP(buf_done) struct buf text = {0};
    buf_printf(&text, "%s:%s", json_peek_text(right, "action"), resource ? resource : "");
    if (json_is_true(json_object_get(right, "wider")))
        buf_add_text(&text, "  (more than it has now)");
    if (within)
        buf_printf(&text, "  (within %s)", within);
    if (needed_by)
        buf_printf(&text, "  (nothing less covers: %s)", needed_by);
    if (reason)
        buf_printf(&text, "  (%s)", reason);
    table_add(table, reason ? "left out" : json_peek_text(right, "evidence"));
    table_add(table, buf_text(&text));
}

static void print_review(const json_t *reply, const char *actor)
{
    static const char *const lists[] = {"rights", "left_out"};
    CLEANUP(table_done) struct table table = table_with_headings("EVIDENCE\tRIGHT");
    for (size_t i = 0; i < COUNT(lists); i++) {
        const json_t *list = json_object_get(reply, lists[i]);
        for (size_t j = 0; j < json_array_size(list); j++)
            add_right(&table, json_array_get(list, j));
    }
    CLEANUP(buf_done) struct buf text = {0};
    table_format(&table, SIZE_MAX, &text);
    int64_t decisions = output_number(reply, "decisions");
    text_print(stderr,
               "%sFrom %" PRId64 " decision%s about %s. Writ does not see which files, variables "
               "or ports\na command uses inside its sandbox, so read, write, env and listen are "
               "not narrowed.\n",
               buf_text(&text), decisions, output_plural((size_t)decisions), actor);
}

static int run(const struct arguments *arguments, struct error *err)
{
    const char *actor = arguments->operands.items[0];
    CLEANUP(json_free)
    json_t *body = json_pack("{so sb}", "actor", json_bytes(actor), "used_only",
                             arguments_have(arguments, "--used-only"));
    CLEANUP(json_free) json_t *reply = NULL;
    if (learning_ask(arguments, "/v1/policy/suggest", body, &reply, err) < 0)
        return -1;
    if (output_json(arguments, reply))
        return STATUS_DONE;
    print_review(reply, actor);
    if (isatty(STDOUT_FILENO))
        fputs("Add `> FILE` to save the policy that says so.\n", stderr);
    else
        output_document(json_object_get(reply, "policy"));
    if (output_flush(err) < 0)
        return -1;
    fprintf(stderr,
            "Nothing was changed. Next: writ policy apply FILE --if-version %" PRId64
            " --dry-run\n",
            output_number(reply, "version"));
    return STATUS_DONE;
}

const struct verb verb_policy_suggest = {
    .name = "policy suggest",
    .summary = "Propose the smallest rights that cover what an actor did",
    .details = "ACTOR may be a pattern. It lists each right with its evidence, and prints a whole\n"
               "policy in which that actor has them and everyone else has what they had.\n"
               "An actor can be refused whatever it likes, so read those lines with care.\n",
    .examples = "writ policy suggest api > learned.json\n"
                "writ policy apply learned.json --dry-run && writ policy diff learned.json\n"
                "writ policy suggest 'worker-*' --since 2h --used-only\n",
    .syntax = {"ACTOR", 1, 1, .flags = {flags}},
    .run = run,
};
