#include "cli/kit/lookup.h"
#include "cli/kit/output.h"
#include "cli/kit/show.h"
#include "cli/kit/verb.h"

static const struct flag flags[] = {
    {"--reason", FLAG_TEXT, "TEXT", "for the audit log"},
    {0},
};

static void print_outcome(const json_t *reply)
{
    size_t tokens = json_array_size(json_object_get(reply, "revoked"));
    size_t runs = json_array_size(json_object_get(reply, "runs_ended"));
    printf("Revoked the key, %zu token%s and any descendants, and ended %zu run%s.\n", tokens,
           output_plural(tokens), runs, output_plural(runs));
    output_line(stdout, "The key %s signs from now on.", json_peek_text(reply, "signing"));
}

static int run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(json_free)
    json_t *body = json_pack("{s:o}", "reason", json_bytes(arguments_text(arguments, "--reason")));
    CLEANUP(json_free) json_t *reply = NULL;
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        lookup_call(&session, COLLECTION_KEYS, arguments->operands.items[0], "revoke", body, &reply,
                    err) < 0)
        return -1;
    if (!output_json(arguments, reply))
        print_outcome(reply);
    return show_unanswered(reply);
}

const struct verb verb_key_revoke = {
    .name = "key revoke",
    .summary = "End a key and all that it signed",
    .details = "Its tokens, their descendants and their runs end, and its receipts and audit\n"
               "checkpoints no longer verify. This cannot be undone. If it was the signing key, a\n"
               "new one takes its place, and admin.token is replaced.\n",
    .examples = "writ key revoke kPrK_qmx --reason 'a backup leaked'\n",
    .syntax = {"ID", 1, 1, .flags = {flags}},
    .run = run,
};
